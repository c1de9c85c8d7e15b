"""What is stored: protocols, participants, journals, takes and the folders that hold them."""
