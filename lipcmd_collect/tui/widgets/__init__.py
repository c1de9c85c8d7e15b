"""Widgets, and the drawing that they share with plain terminal output."""
