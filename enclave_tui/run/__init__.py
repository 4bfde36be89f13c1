"""One run: its supervisor, request queue, unboxexec daemon and control socket."""
