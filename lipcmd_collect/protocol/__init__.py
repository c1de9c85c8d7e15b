"""What is to be recorded, and how."""
