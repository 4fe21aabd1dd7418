"""Corpora and users' files, read into coded notes and tagged texts. Start at `loading.load_dataset`."""
