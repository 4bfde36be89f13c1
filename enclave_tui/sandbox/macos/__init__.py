"""The Seatbelt back end."""
