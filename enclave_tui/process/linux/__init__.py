"""The Linux system calls that process handling needs."""
