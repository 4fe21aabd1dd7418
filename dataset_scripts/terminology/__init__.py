"""Code systems, releases, normalization and synonyms."""
