"""Scoring models on the folds of a scheme."""
