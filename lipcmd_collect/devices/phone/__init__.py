"""A phone's speaker and microphone, through its browser."""
