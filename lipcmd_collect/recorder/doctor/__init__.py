"""Measuring whether a set-up can do the job."""
