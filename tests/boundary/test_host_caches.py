"""What is installed in the host's caches is found, and can't be changed."""

import base64
import hashlib
import shutil

import pytest
from support import sandboxed, write


@pytest.mark.parametrize(
    ("host", "inside", "entry"),
    [
        (".cache/ms-playwright", "$PLAYWRIGHT_BROWSERS_PATH", "chromium-1"),
        (".cache/puppeteer", "$PUPPETEER_CACHE_DIR", "chrome/linux-1"),
        (".cache/node/corepack", "$COREPACK_HOME", "v1/pnpm/9.0.0"),
    ],
)
def test_a_program_is_found_and_another_installs_beside_it(home, host, inside, entry):
    program = write(home / host / entry / "run", "#!/bin/sh\necho found\n", 0o755)
    there = f"{inside}/{entry}"
    result = sandboxed(f"{there}/run; echo x >{there}/run || mkdir {there}2 && echo beside")
    assert result.stdout == "found\nbeside\n", result.stderr
    assert "found" in program.read_text() and not (home / host / f"{entry}2").exists()
    shutil.rmtree(home / host)
    assert sandboxed(f"mkdir {there}").returncode == 0


def test_browser_profiles_beside_the_browsers_stay_hidden(home):
    shown = write(home / ".cache/ms-playwright/firefox-1/program", "program")
    cookies = write(home / ".cache/ms-playwright/mcp-chrome-profile/Cookies", "made-up")
    assert sandboxed(f"cat {shown} {cookies}").stdout == "program"


def test_a_denied_cache_is_neither_shown_nor_in_the_way(home):
    program = write(home / ".cache/Cypress/13/program", "host")
    assert sandboxed(f"cat {program}").stdout == "host"
    script = f"cat {program}; mkdir $CYPRESS_CACHE_FOLDER/13"
    result = sandboxed(script, {"filesystem.deny_read": ["~/.cache/Cypress"]})
    assert (result.stdout, result.returncode) == ("", 0)


def test_a_link_that_a_sandbox_could_have_planted_shows_nothing(home):
    diary = write(home / "papers/2020/diary", "made-up")
    (home / ".cache").mkdir()
    (home / ".cache/Cypress").symlink_to(home / "papers")
    assert sandboxed(f"cat {diary}").stdout == "made-up"
    assert sandboxed(f"cat {diary}", {"filesystem.allow_write": ["~/.cache"]}).stdout == ""


def test_locked_packages_are_read_from_the_hosts_cache(home):
    write(home / ".cargo/registry/cache/index-1/left-1.0.0.crate", "crate ")
    write(home / "go/pkg/mod/cache/download/example.test/!big/@v/v1.0.0.zip", "zip")
    write("Cargo.lock", '[[package]]\r\nname = "left"\r\nversion = "1.0.0"\r\nsource = "x"\r\n')
    write("go.sum", "example.test/Big v1.0.0 h1:x\n../../../x v1.0.0 h1:x\n")
    script = "cat $CARGO_HOME/registry/cache/*/* $GOMODCACHE/cache/download/*/*/@v/*"
    assert sandboxed(script).stdout == "crate zip"


@pytest.mark.parametrize("record", ["storeDir: {}/v10\n", '{{\n  "storeDir": "{}/v10",\n}}\n'])
def test_pnpm_meets_its_own_store_and_leaves_the_hosts(home, monkeypatch, record):
    script = '#!/bin/sh\ngrep -c "$npm_config_store_dir/v10" node_modules/.modules.yaml; exit 3\n'
    monkeypatch.setenv("PATH", str(write(home / "bin/pnpm", script, 0o755).parent), prepend=":")
    modules = write("node_modules/.modules.yaml", record.format("/elsewhere/store"))
    result = sandboxed("pnpm add left")
    assert (result.stdout, result.returncode) == ("1\n", 3), result.stderr
    assert '"/elsewhere/store/v10"' in modules.read_text()


def test_of_pipenvs_environments_only_this_projects_is_shown(home, workspace, monkeypatch):
    monkeypatch.setenv("WORKON_HOME", str(folder := home / ".virtualenvs"))
    for name, project in (("shop-abc", workspace), ("bank", home / "bank")):
        write(folder / name / ".project", str(project))
        write(folder / name / "bin/postactivate", name)
    write(folder / "postactivate", "export TOKEN=made-up")
    script = f"cat $WORKON_HOME/*/bin/* {folder}/bank/bin/postactivate {folder}/postactivate"
    assert sandboxed(script).stdout == "shop-abc"


def test_of_poetrys_environments_only_this_projects_are_shown(home, workspace):
    folder, inside = home / ".cache/pypoetry/virtualenvs", "$POETRY_CACHE_DIR/virtualenvs"
    write(home / "bank/pyproject.toml"), write("apps/api/pyproject.toml")
    (workspace / "link").symlink_to(home / "bank")
    for project in (workspace / "apps/api", home / "bank", workspace):
        mark = base64.urlsafe_b64encode(hashlib.sha256(bytes(project)).digest())[:8].decode()
        own = write(folder / f"{project.name}-{mark}-py3.12/name", f"{project.name} ")
    script = f"cat {inside}/*/name {folder}/bank*/name; echo x > {own} || mkdir {inside}/new"
    result = sandboxed(script)
    assert (result.stdout, result.returncode, own.read_text()) == ("api shop ", 0, "shop ")
