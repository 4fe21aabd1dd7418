"""Coding from a code table: term index, specificity, the shared head and the coding rules."""
