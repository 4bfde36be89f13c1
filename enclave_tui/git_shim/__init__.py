"""The `git` on a sandbox's PATH, which keeps git from failing halfway. It enforces nothing."""
