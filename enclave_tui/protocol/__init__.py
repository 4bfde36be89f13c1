"""The sockets, folders and log of a run, and the clients that use them."""
