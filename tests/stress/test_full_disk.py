"""A real file system with no room left."""

import shutil
import sys

import pytest
from support import linux_only, on_host, write

pytestmark = linux_only


@pytest.fixture
def on_small_disk(scratch, monkeypatch):
    """Runs a script with our stores on a disk of their own. `fill` uses it up."""
    if not shutil.which("unshare") or on_host("unshare -Urm true").returncode:
        pytest.skip("needs unshare, to mount a small disk")
    disk = scratch / "disk"
    disk.mkdir()
    for name in ("CONFIG", "STATE"):
        monkeypatch.setenv(f"XDG_{name}_HOME", f"{disk}/{name.lower()}")

    def run(script):
        start = f"""mount -t tmpfs -o size=256k small {disk}
            fill() {{ cat /dev/zero > {disk}/filler 2> /dev/null; }}
            empty() {{ rm {disk}/filler; }}"""
        write(scratch / "script", f"{start}\n{script}")
        result = on_host(f"unshare -Urm sh {scratch}/script 2>&1")
        assert "Traceback" not in result.stdout, result.stdout
        return result.stdout

    return run


def test_a_host_command_that_cannot_be_logged_does_not_run(on_small_disk, workspace):
    output = on_small_disk("""
        allowed='--set=unboxexec_allowed_commands=["touch"]'
        enclave run "$allowed" enclave unboxexec touch before
        fill
        enclave run "$allowed" sh -c 'touch inside; enclave unboxexec touch during'
        empty
        enclave run "$allowed" enclave unboxexec touch after
        enclave log""")
    assert sorted(path.name for path in workspace.iterdir()) == ["after", "before", "inside"]
    assert "No space left" in output and "touch after" in output


def test_a_failed_save_keeps_the_old_file(on_small_disk):
    save = """from enclave_tui.base import files, locations
files.write_atomically(locations.config_folder() + "/config.toml", b"# new" * 5000)"""
    output = on_small_disk(f"""
        mkdir -p $XDG_CONFIG_HOME/enclave; echo '# old' > $XDG_CONFIG_HOME/enclave/config.toml
        enclave allow --write ~/first --always
        fill
        {sys.executable} -c '{save}' 2>&1 | tail -n 1
        enclave allow --write ~/second --always || echo refused
        ls -A $XDG_CONFIG_HOME/enclave; cat $XDG_CONFIG_HOME/enclave/config.toml
        enclave grants""")
    assert output.count("No space left") == 2 and "refused\nconfig.toml\n# old\n" in output
    assert "write ~/first" in output and "write ~/second" not in output


@pytest.mark.parametrize("when", ["before", "during"])
def test_a_planted_file_is_renamed_when_the_quarantine_has_no_room(on_small_disk, workspace, when):
    wait = "for _ in $(seq 500); do [ -e {} ] && break; sleep 0.04; done".format
    plant = f"touch started; {wait('full')}; echo planted > .mcp.json"
    output = on_small_disk(f"""
        enclave run true
        {"fill" if when == "before" else ""}
        enclave run --set=checkpoints.enabled=false sh -c '{plant}' &
        {wait("started")}
        {"fill" if when == "during" else ""}
        touch full; wait""")
    assert "was renamed to" in output and not (workspace / ".mcp.json").exists()
    assert [path.read_text() for path in workspace.glob(".mcp.json.*")] == ["planted\n"]
