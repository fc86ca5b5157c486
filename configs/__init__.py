"""Presets, as commented YAML."""
