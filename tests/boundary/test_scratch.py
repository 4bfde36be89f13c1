"""The standard scratch places, and the GPU's devices."""

import os
import tempfile

from support import linux_only, sandboxed, write

from enclave_tui.policy.system_places import gpu_needs


def test_every_scratch_place_takes_a_file():
    script = (
        'for d in /tmp /var/tmp "$TMPDIR" "$XDG_RUNTIME_DIR"; do rm "$(mktemp "$d/XXXXXX")"; done'
    )
    result = sandboxed(f'set -e; {script}; ls -ld "$XDG_RUNTIME_DIR"')
    assert result.stdout.startswith("drwx------"), result.stderr


@linux_only
def test_var_tmp_is_the_sandboxs_own():
    with tempfile.NamedTemporaryFile("w", dir="/var/tmp") as file:
        print("host", file=file, flush=True)
        script = f"cat {file.name}; echo own >{file.name} && cat {file.name}"
        assert sandboxed(script).stdout == "own\n"
        assert sandboxed(script, {"filesystem.allow_read": [file.name]}).stdout == "host\n"


@linux_only
def test_the_folder_around_a_home_in_var_tmp_is_not_scratch(scratch):
    beside = write(scratch / "beside", "host")
    result = sandboxed(f"cat {beside}; echo own >{beside}")
    assert result.stdout == "host" and "Read-only file system" in result.stderr


def test_the_gpu_setting_finds_devices_that_compute_but_not_the_screen(scratch):
    names = ["nvidia0", "nvidiactl", "kfd", "dri/renderD128"]
    for name in (*names, "dri/card0", "sda"):
        write(scratch / "dev" / name)
    found = gpu_needs(f"{scratch}/dev").writable
    assert {os.path.relpath(path, scratch / "dev") for path in found} == set(names)
