"""Headers, columns, rows and cells of tabular input."""
