"""Input tables: readers, schema inference, the catalogue, preprocessing and splits."""
