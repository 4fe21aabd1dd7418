"""Accuracy and speed of `icd10-en`, and what corrected notes add."""
