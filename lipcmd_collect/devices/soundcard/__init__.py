"""A sound card, through PortAudio in a process of its own."""
