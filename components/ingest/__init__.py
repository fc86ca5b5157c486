"""The `ingest` stage: clean, shuffled pairs for each split."""
