"""A simulated room with a talker in it. A test instrument."""
