"""The ICD coder: processor, heads and decoder."""
