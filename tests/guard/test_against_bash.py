"""Random lines, ruled on by the guard and run by a real shell whose programs only take notes."""

import os
import random
import re
import shutil
import subprocess

import pytest
from support import write

from enclave_tui.guard.parts import parts_of
from enclave_tui.guard.syntax import commands_in

EXAMPLES = int(os.environ.get("ENCLAVE_EXAMPLES", "60"))
SCRAPS = [
    *("good ", "good ", "good a", "bad ", "bad", " ", " ", "\t", "\n", "\n", ";", " && ", " | "),
    *(
        "'",
        "'",
        '"',
        '"',
        "\\",
        "\\\n",
        "\\ ",
        "#",
        " #",
        "$",
        "$'",
        "`",
        "$(",
        "(",
        ")",
        "{ ",
        "}",
    ),
    *(" <<E\n", " <<'E'\n", " <<-E\n", "\nE\n", "E", "\n\tE\n", " <<<", " >", " 2>&1", "<", "&"),
    *(
        "/dev/null",
        "=",
        "a",
        "1",
        "[ ",
        " ]",
        "! ",
        "\r",
        "é",
        "{",
        ",",
        "${",
        "-",
        "~",
        "\\'",
        '\\"',
    ),
]
SHAPES = [
    *("%; %", "% && %", "% || %", "% | %", "% | % | %\n% 2>/dev/null", "%\n%", "( % )", "{ %; }"),
    *("if %; then %; fi", "! %", "% # c", "% 2>&1", "good $( % )", 'good "$( % )"', "good `%`"),
    *("good <<E\n%\nE\n%", "good <<'E' | %\n%\nE\n%", "good <<E\n$( % )\nE\n%", "good '%'"),
    *('good "%"', "good \\\n a", "[ a = a ] && %", "[ % ]", "good ${a:-%}", "time %"),
    *("good \"$(cat <<'E'\n%\nE\n)\"", "good <<'E' 2>&1 | %\n%\nE", 'good "a$\\|%"'),
]


def random_line(chance):
    def grown(depth):
        if depth == 0 or chance.random() < 0.25:
            return chance.choice(["good", "good a", "good 'b c'", "good -x a\\ b", "bad"])
        first, *rest = chance.choice(SHAPES).split("%")
        return first + "".join(grown(depth - 1) + piece for piece in rest)

    if chance.random() < 0.4:
        return "good " + "".join(chance.choices(SCRAPS, k=chance.randint(1, 9)))
    line = grown(chance.randint(1, 3))
    for _ in range(chance.randint(0, 2)):
        at = chance.randint(0, len(line))
        line = line[:at] + chance.choice(SCRAPS) + line[at + chance.randint(0, 1) :]
    return line


@pytest.fixture
def run_in_shell(scratch):
    folder, notes = scratch / "cwd", scratch / "notes"
    folder.mkdir()
    prelude = write(
        scratch / "prelude",
        f"""note() {{ local IFS=$'\\x1f'; printf '%s\\0' "$*" >>{notes}; }}
        cat() {{ {shutil.which("cat")} "$@"; }}
        good() {{ note good "$@"; }}; bad() {{ note bad "$@"; }}
        command_not_found_handle() {{ note "$@"; }}; trap wait EXIT""",
    )

    def run(line):
        notes.write_text("")
        environment = {"PATH": str(folder), "BASH_ENV": str(prelude), "HOME": os.environ["HOME"]}
        argv = [shutil.which("bash"), "-c", line]
        quiet = {"stdin": subprocess.DEVNULL, "capture_output": True, "timeout": 20}
        subprocess.run(argv, cwd=folder, env=environment, **quiet)
        written = [path.unlink() for path in folder.iterdir()]
        calls = notes.read_bytes().decode(errors="replace").split("\0")[:-1]
        return [call.split("\x1f") for call in calls], written

    return run


def test_bash_runs_only_what_the_guard_saw(make_guard, workspace, run_in_shell):
    chance, guard = random.Random(8), make_guard(["good"], ["bad"])
    seen = dict.fromkeys(("allow", "ask", "deny"), 0)
    wrong = []
    for _ in range(EXAMPLES * 10):
        line = random_line(chance)
        verdict = guard.rule_line(line, str(workspace)).decision.verdict
        seen[verdict] += 1
        # No redirection may lead out of the scratch folder.
        if verdict == "deny" or (
            ">" in line and re.search(r"~|(?<!>)/dev|/(?!dev/null\s|null\s)", line + " ")
        ):
            continue
        calls, written = run_in_shell(line)
        if verdict == "allow":
            expected = [part.command.argv for part in parts_of(commands_in(line))]
            patterned = any(word.known for each in commands_in(line) for word in each.words)
            if written or (not patterned and any(call not in expected for call in calls)):
                wrong.append((line, calls))
        elif "$" not in line and "`" not in line and "," not in line:
            wrong += [(line, call) for call in calls if call[0] == "bad"]
    assert not wrong, "\n".join(map(repr, wrong))
    assert min(seen.values()) > EXAMPLES / 2


def test_any_text_gets_a_ruling_that_is_safe_to_show(make_guard, workspace):
    chance, guard = random.Random(9), make_guard(["good"], ["bad"])
    scraps = [*SCRAPS, "sh -c ", "env ", "-S", "find -exec ", "xargs -", "git ", "sed ", "sudo -"]
    scraps += [
        "\x1b[2J",
        "\u202e",
        "\udcff",
        "\0",
        "$'\\U",
        "case ",
        "for ",
        "((",
        "[[",
        ">&-",
        "''",
    ]
    for _ in range(EXAMPLES * 50):
        line = "".join(chance.choices(scraps, k=chance.randint(1, 14)))
        ruling = guard.rule_line(line, str(workspace))
        shown = [ruling.decision.reason, *(text + each.reason for text, each in ruling.parts)]
        assert "".join(shown).isprintable(), line
