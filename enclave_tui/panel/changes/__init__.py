"""The Changes tab: checkpoints, what differs from one, and putting it back."""
