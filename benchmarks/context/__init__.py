"""Accuracy and speed of sections and assertions, beside medspaCy."""
