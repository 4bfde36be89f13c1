"""The proxy that enforces the allow-list."""
