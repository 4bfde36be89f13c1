"""The Linux sandbox: bubblewrap, and the mounts that are changed while it runs."""
