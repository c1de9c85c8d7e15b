"""Ultrasound and its echo: the stimulus, the checks and the features."""
