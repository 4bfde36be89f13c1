"""A launch on a Mac goes through sandbox-exec, with a profile that holds."""

import os
import sys

from support import enclave, live_shell, on_host, sandboxed, write


def test_this_looks_like_a_mac(home):
    assert (sys.platform, os.getuid(), home.parts[1]) == ("darwin", 501, "Users")
    assert os.path.realpath("/tmp") == "/private/tmp" and not os.path.exists("/proc")
    assert on_host(f"{sys.executable} -ISc 'import sys; print(sys.platform)'").stdout == "darwin\n"
    assert on_host("ulimit -n").stdout == "256\n"


def test_input_output_and_status_get_through():
    result = sandboxed("cat; echo $ENCLAVE_SANDBOX; exit 3", input="hello\n")
    assert (result.returncode, result.stdout, result.stderr) == (3, "hello\n1\n", "")
    assert enclave("run", "no-such-program").returncode == 127


def test_the_profile_confines_the_command(home, workspace):
    write(home / ".ssh/id_ed25519", "made up")
    with live_shell() as shell:
        assert shell("echo a > inside && mkdir b && mv inside b && rm -r b").returncode == 0
        for script in ("echo a > ~/outside", "cat ~/.ssh/id_ed25519", f"kill -0 {os.getpid()}"):
            assert "Operation not permitted" in shell(script).stdout
            assert on_host(script).returncode == 0
