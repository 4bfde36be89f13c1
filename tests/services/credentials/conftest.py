from credential_support import configure, site  # noqa: F401
