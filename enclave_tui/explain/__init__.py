"""Explains a Policy or a profile, for `enclave why` and the panel."""
