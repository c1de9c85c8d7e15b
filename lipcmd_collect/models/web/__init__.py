"""A page that runs an exported model in a phone's browser."""
