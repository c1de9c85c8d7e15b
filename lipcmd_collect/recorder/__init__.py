"""The daemon. It owns the audio, the schedule and the study folder."""
