"""Requests, grants, and the order in which rules and grants decide."""
