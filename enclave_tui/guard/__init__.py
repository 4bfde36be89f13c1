"""Parses command lines and rules on them, inside the sandbox and on the host."""
