"""The private home: what is hidden, what stays shown, and the copies of settings."""
