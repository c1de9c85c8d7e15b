"""Where samples are played and captured. A device knows nothing of takes."""
