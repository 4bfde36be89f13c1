"""The standard scratch places, and the GPU's devices."""

import os
import subprocess
import tempfile

from support import ENCLAVE, linux_only, need_unshare, sandboxed, write

from enclave_tui.policy.system_places import gpu_needs


@linux_only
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


@linux_only
def test_the_gpu_setting_shows_a_device_only_when_it_is_on():
    need_unshare()
    # In a mount namespace of our own, /dev/zero plays the GPU.
    script = f"""mkdir dev; mount -t tmpfs none dev; mkdir dev/dri; cp -P /dev/fd dev
    for d in null zero full random urandom tty; do touch dev/$d; mount --bind /dev/$d dev/$d; done
    touch dev/dri/renderD128; mount --bind /dev/zero dev/dri/renderD128
    mount --no-mtab --move dev /dev
    for on in false true; do
        {ENCLAVE} run --set sandbox.gpu=$on -- sh -c 'head -c 3 0<>/dev/dri/renderD128 | wc -c'
    done"""
    result = subprocess.run(
        ["unshare", "-Urm", "sh", "-ec", script], capture_output=True, text=True
    )
    assert result.stdout.split() == ["0", "3"], result.stderr
