"""One module for each named corpus."""
