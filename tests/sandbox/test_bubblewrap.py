"""The exact arguments for a small Policy, and the system call filter's other ABIs."""

import platform
import sys

import pytest
from support import Terminal, linux_only, on_host, write

from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Rule, Rules
from enclave_tui.sandbox.linux import bubblewrap
from enclave_tui.settings.scopes import Selection, load_settings


@linux_only
def test_the_exact_arguments(home, workspace):
    write(home / ".ssh/id.pub"), write(home / ".netrc"), write(workspace / ".mcp.json")
    reads = [
        Rule(True, "/", ""),
        *(Rule(False, path, "", private=True) for path in ("/dev", "/run", "/tmp")),
        *(Rule(False, f"{home}/{name}", "") for name in (".ssh", ".netrc", "missing")),
        Rule(True, f"{home}/.ssh/id.pub", ""),
    ]
    writes = [
        Rule(False, "/", ""),
        Rule(True, str(workspace), ""),
        Rule(False, f"{workspace}/.mcp.json", "mcp"),
    ]
    settings = load_settings(Selection(str(workspace)))
    policy = Policy(
        settings,
        "linux",
        str(workspace),
        str(home),
        "/r",
        True,
        (),
        {},
        Rules(reads),
        Rules(writes),
        network="none",
    )
    assert bubblewrap.arguments(policy)[0] == [
        *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-cgroup-try"),
        *("--cap-drop", "ALL", "--as-pid-1", "--unshare-net"),
        *("--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"),
        *("--tmpfs", "/run", "--tmpfs", "/tmp"),
        *("--perms", "0111", "--tmpfs", f"{home}/.ssh"),
        *("--ro-bind", f"{home}/.ssh/id.pub", f"{home}/.ssh/id.pub"),
        *("--bind", str(workspace), str(workspace)),
        *("--remount-ro", "/run", "--remount-ro", f"{home}/.ssh"),
    ]
    assert f"--ro-bind /r/mask.link {home}/.netrc" in bubblewrap.preview(policy)
    locked = f"{workspace}/.mcp.json"
    assert bubblewrap.preview(policy).endswith(f"  # mcp\n  --ro-bind {locked} {locked}\n")


# TIOCSTI with a null pointer: "Bad address" (14) or "switched off" (5) unless a filter says 1.
PUSH = r"""
#include <stdio.h>
int main(void) {
    long wide, narrow;
    __asm__ volatile("syscall" : "=a"(wide) : "a"(16), "D"(0), "S"(0x100005412L), "d"(0)
                     : "rcx", "r11");
    __asm__ volatile("int $0x80" : "=a"(narrow) : "a"(54), "b"(0), "c"(0x5412), "d"(0));
    printf("errors %d %d\n", (int)-wide, (int)-narrow);
}
"""


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="x86-64 code")
def test_keystrokes_are_refused_with_high_bits_set_and_through_the_32_bit_abi(workspace):
    write(workspace / "push.c", PUSH)
    assert on_host("gcc push.c -o push").returncode == 0
    if on_host("./push").returncode < 0:
        pytest.skip("this kernel has no 32-bit ABI")
    with Terminal("sh", "-c", "./push; enclave run ./push") as terminal:
        assert "1" not in terminal.expect(r"errors (\d+) (\d+)\s").groups()
        assert terminal.expect(r"errors (\d+) (\d+)\s").groups() == ("1", "1")
