"""Frozen, numbered, self-checking copies of a dataset."""
