"""A study's spec, directory and database, and the migrations of the database."""
