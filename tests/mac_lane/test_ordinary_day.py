"""On a Mac too, tools find their scratch places, the host's caches and their stores."""

from support import sandboxed, write


def test_scratch_places_take_files():
    script = 'for d in /var/tmp "$XDG_RUNTIME_DIR"; do echo >"$d/day" && rm "$d/day" || exit; done'
    assert sandboxed(script).returncode == 0


def test_a_browser_in_the_librarys_caches_is_found_read_only(home):
    write(home / "Library/Caches/ms-playwright/webkit-1/program", "found")
    program = "$PLAYWRIGHT_BROWSERS_PATH/webkit-1/program"
    result = sandboxed(f"cat {program}; echo >{program}")
    assert result.stdout == "found" and result.returncode


def test_pnpm_leaves_the_name_of_the_macs_store(home, monkeypatch):
    script = (
        'mkdir node_modules; echo "storeDir: $npm_config_store_dir/v10" >node_modules/.modules.yaml'
    )
    pnpm = write(home / "bin/pnpm", f"#!/bin/sh\n{script}\n", 0o755)
    monkeypatch.setenv("PATH", str(pnpm.parent), prepend=":")
    result = sandboxed("pnpm install && cat node_modules/.modules.yaml")
    assert result.stdout == f'storeDir: "{home}/Library/pnpm/store/v10"\n', result.stderr
