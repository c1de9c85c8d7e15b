"""Where samples are played and captured."""
