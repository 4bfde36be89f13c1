"""A second `git init` tries chmod on the config's link, and must not turn file modes off."""

import pytest
from quarantine.test_in_a_run import held, host, succeeds
from support import linux_only, live_shell, repository, wait_for

pytestmark = linux_only

ADD = "touch s; chmod +x s; git init -q; git add s; git ls-files -s s"


@pytest.mark.parametrize(
    ("setup", "mode"),
    [
        ("true", "100755"),
        ("git config core.fileMode yes", "100755"),
        ("git config --unset core.fileMode", "100755"),
        ("sed -i 's/$/\\r/' .git/config", "100755"),
        ("git config core.fileMode false", "100644"),
        ("git config -f .git/more core.fileMode false; git config include.path more", "100644"),
    ],
)
def test_a_script_gets_the_mode_that_the_hosts_config_asks_for(workspace, setup, mode):
    repository(workspace)
    host(setup)
    before = host("git config --list")
    assert succeeds(ADD).stdout.split()[0] == mode
    assert sorted(host("git config --list").split()) == sorted(before.split()) and not held()


@pytest.mark.parametrize("name", ["plain", "it's [a=b] é*"])
def test_each_repository_keeps_its_own_setting(workspace, name):
    repository(workspace / name), repository(workspace / "off")
    host("git -C off config core.fileMode false")
    found = succeeds(f'(cd "{name}"; {ADD}); cd off; {ADD}').stdout.splitlines()
    assert [line.split()[0] for line in found] == ["100755", "100644"]


def test_the_host_can_turn_them_off_during_a_run(workspace):
    repository(workspace)
    with live_shell() as shell:
        assert shell("git config core.fileMode").stdout == "true\n"
        host("git config core.fileMode false")
        assert wait_for(lambda: shell("git config core.fileMode").stdout == "false\n")
        shell.finish()
