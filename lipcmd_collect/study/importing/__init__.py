"""Bringing in recordings that were made elsewhere."""
