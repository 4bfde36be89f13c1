"""Takes a run's checkpoints, and tells the panels what has changed."""
