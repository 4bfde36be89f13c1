"""Ends TLS for the hosts that have a credential, and puts the secret into their requests."""
