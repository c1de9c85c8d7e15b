"""Erasing a person from a study, and saying what has to be recalled."""
