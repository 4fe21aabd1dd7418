"""The tagger starters' scores on model-labelled notes and on everyday disease names."""
