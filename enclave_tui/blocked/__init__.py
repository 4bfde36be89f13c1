"""Finds what a sandbox refused, groups it, and proposes what would let it through."""
