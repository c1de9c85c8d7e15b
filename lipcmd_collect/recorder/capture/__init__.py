"""From a device's stream to checked takes."""
