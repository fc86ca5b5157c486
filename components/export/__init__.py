"""The `export` stage: a SavedModel that takes and returns raw text."""
