import re

import pytest
from command_line import enclave

from enclave_tui.settings.edit.template import template
from enclave_tui.settings.settings import Layer, Settings
from enclave_tui.settings.validate import parse_settings

PLACES = {
    "init": "src/shop/enclave.toml",
    "init-local": "src/shop/enclave.local.toml",
    "init-user": ".config/enclave/config.toml",
}


@pytest.mark.parametrize("command", PLACES)
def test_it_creates_a_file_that_needs_no_trust_and_never_overwrites(command, home):
    path = home / PLACES[command]
    assert str(path) in enclave(command).stdout
    assert "unboxexec_allowed_commands" in path.read_text()
    assert 'preset = "isolated"' in enclave("config").stdout
    path.write_text("# Mine.")
    assert "already exists" in enclave(command, status=1).stderr
    assert path.read_text() == "# Mine."


@pytest.mark.parametrize("command", PLACES)
def test_it_never_writes_through_a_link(command, home):
    path = home / PLACES[command]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(home / ".bashrc")
    enclave(command, status=1)
    assert not (home / ".bashrc").exists()


def test_personal_files_are_private(home):
    for command in PLACES:
        enclave(command, umask=0o022)
    modes = [(home / place).stat().st_mode & 0o777 for place in PLACES.values()]
    assert modes == [0o644, 0o600, 0o600]


@pytest.mark.parametrize("scope", ["user", "project", "local"])
def test_any_line_or_all_of_them_may_be_uncommented(scope):
    def launchable(text):
        values = parse_settings(text, scope, in_workspace=scope != "user")
        assert Settings("/", [Layer(scope, "", values)]).unenforced() == []
        return values

    lines = template(scope).splitlines(keepends=True)
    assert launchable("".join(lines)) == {}
    counts = [
        len(launchable("".join([*lines[:index], line.removeprefix("#"), *lines[index + 1 :]])))
        for index, line in enumerate(lines)
    ]
    assert counts == [int(line.startswith("# ")) for line in lines]
    assert len(launchable(re.sub("(?m)^#", "", template(scope)))) == sum(counts) > 15


def test_lines_added_at_the_end_mean_what_they_say():
    text = template("project") + 'preset = "free"\n[network]\nmode = "none"\n'
    assert parse_settings(text, "x") == {"preset": "free", "network.mode": "none"}
