"""The recorder's port: WebSockets, pages, tokens and TLS."""
