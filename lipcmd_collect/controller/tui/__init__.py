"""The Textual controller."""
