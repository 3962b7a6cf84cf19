"""Model families with their search spaces, and the scoring of trials. Importable without torch."""
