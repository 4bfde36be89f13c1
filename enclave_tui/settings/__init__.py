"""Reads, validates and merges the settings, and keeps the trust store."""
