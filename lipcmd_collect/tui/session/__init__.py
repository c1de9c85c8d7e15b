"""The controller's screens."""
