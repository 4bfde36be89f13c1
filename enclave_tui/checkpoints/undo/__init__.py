"""Planning an undo, and carrying it out."""
