"""The terminal screens, on Textual."""
