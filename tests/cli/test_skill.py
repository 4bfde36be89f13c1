import os
import re
import shlex

import pytest
from command_line import enclave

from enclave_tui.cli.dispatch import full_parser
from enclave_tui.cli.skill import PLACE, skill_text


def test_installing_writes_what_is_printed_and_may_be_repeated(workspace):
    printed = enclave("skill").stdout
    assert printed.startswith("---\nname: enclave\ndescription: ")
    enclave("skill", "--install")
    enclave("skill", "-i")
    assert [path.read_text() for path in (workspace / PLACE).parent.iterdir()] == [printed]


def test_installing_keeps_every_edited_file(workspace):
    skill = workspace / PLACE
    skill.parent.mkdir(parents=True)
    for number in (1, 2):
        skill.write_bytes(skill_text() + f"Edit {number}".encode())
        assert f"SKILL.md.{number}.bak" in enclave("skill", "--install").stdout
    assert skill.read_bytes() == skill_text()
    assert [path.read_text()[-6:] for path in sorted(skill.parent.glob("*.bak"))] == [
        "Edit 1",
        "Edit 2",
    ]


@pytest.mark.parametrize("place", [".claude", ".claude/skills", ".claude/skills/enclave", PLACE])
def test_installing_follows_no_link(workspace, home, place):
    (home / "elsewhere").mkdir()
    link = workspace / place
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(home / ("elsewhere/file" if place == PLACE else "elsewhere"))
    assert "is a link" in enclave("skill", "--install", status=1).stderr
    assert list((home / "elsewhere").iterdir()) == []


def test_installing_is_not_fooled_by_a_hard_link_or_a_fifo(workspace, home):
    skill = workspace / PLACE
    skill.parent.mkdir(parents=True)
    os.mkfifo(skill)
    assert "not a regular file" in enclave("skill", "--install", status=1).stderr
    skill.unlink()
    (home / ".bashrc").write_text("mine")
    skill.hardlink_to(home / ".bashrc")
    enclave("skill", "--install")
    assert (home / ".bashrc").read_text() == "mine"


def test_every_command_that_it_teaches_is_one_of_ours():
    commands = re.findall(r"(?m)^enclave (.*)", skill_text().decode())
    assert {command.split()[0] for command in commands} == {"why", "allow", "unboxexec"}
    parser = full_parser()
    for command in commands:
        assert parser.parse_known_args(shlex.split(command))[1] == []
