"""Reading and writing files: durably, and as people save them."""
