"""The entity tagger: processor, network and decoder."""
