"""From recordings to tables and releases."""
