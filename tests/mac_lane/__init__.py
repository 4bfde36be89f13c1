"""The macOS lane: our macOS path, run on Linux dressed as a Mac.

To add a test, write an ordinary one in a `test_*.py` in this folder, and run it with pytest as
usual. The whole test, fixtures included, runs on the mock Mac, so `support`, `panel_support` and
the rest work unchanged. To run another folder's test here too, import it and its fixtures by name.

There, `sys.platform` is "darwin", the user is 501, the scratch home is in /Users, /proc is missing,
256 files may be open, and the network is only loopback. `sandbox-exec` enforces the profile, as
our evaluator reads it, on what any program opens, changes, connects to or signals, and `log stream`
reports the denials. To add one of a Mac's programs, write a function in `mac/programs.py`.

This shows that our code runs, and nothing about Apple's kernel. File names keep their case, `stat`
is never refused, kqueue is made of inotify, and BSD terminals, Mach services and the real system
log stay untested.
"""
