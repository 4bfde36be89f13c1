"""The optional parts of a run, each loaded when it is first needed."""
