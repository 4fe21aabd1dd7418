"""Builds coders from code tables, with no labelled notes."""
