"""Naming words with no cue, in a stream of any length."""
