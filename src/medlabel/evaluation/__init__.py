"""Metrics of coders and taggers. No metric contains a note's text or id."""
