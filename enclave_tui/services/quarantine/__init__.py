"""Runs the quarantine beside a sandbox, and raises its cards."""
