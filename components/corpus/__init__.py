"""Corpus readers: from what a user names to aligned sentence pairs."""
