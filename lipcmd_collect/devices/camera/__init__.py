"""A camera, or a video file in its place."""
