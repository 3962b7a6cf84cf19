"""The report: one page, with its tables and figures also as files."""
