"""From a take to what a model reads."""
