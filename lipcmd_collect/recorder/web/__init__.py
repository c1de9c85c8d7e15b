"""What browsers and other machines need of the recorder: pages, tokens and TLS."""
