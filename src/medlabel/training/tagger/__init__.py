"""The tagger's training recipe."""
