"""Browsing a study's takes, to reject or restore them."""
