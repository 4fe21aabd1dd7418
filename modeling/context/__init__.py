"""Sentences, sections and assertions of raw text, for both models."""
