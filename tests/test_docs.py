"""The manual's examples run as they are written, and its links lead somewhere."""

import json
import os
import re
import runpy
import socket
import subprocess
from pathlib import Path

import pytest
from support import ENCLAVE, enclave, linux_only, live_shell, on_host, repository, wait_for, write

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# What the examples start. Each stand-in only succeeds.
PROGRAMS = ("claude", "codex", "make", "open", "playwright")
# These examples show a failure, or need what a scratch home lacks.
FAILING = ("--lint", "--judge", "enclave trust", "touch ~/x")


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page, *languages):
    return [text for language, text in FENCE.findall(page.read_text()) if language in languages]


def examples(page):
    """Each command of ours, and the output that the page shows for it."""
    for text in blocks(page, "sh", ""):
        lines = (line for line in text.splitlines() if line.startswith("enclave "))
        # A loop has a test of its own, and the diagram of processes is no command.
        yield from ((line, "") for line in lines if "| while" not in line and "└" not in text)
    for text in blocks(page, "console"):
        for example in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
            yield example.partition("\n")[::2]


def pages_with(find):
    return pytest.mark.parametrize("page", list(filter(find, PAGES)), ids=name_of)


@pytest.fixture
def as_in_the_examples(home, workspace, monkeypatch):
    for name in PROGRAMS:
        write(home / "bin" / name, "#!/bin/sh\n", 0o755)
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    repository(workspace)
    on_host("git init -q --bare ../remote && git remote add origin ../remote")
    on_host("git push -qu origin main")
    write(home / ".ssh/id_ed25519", "made-up")
    write(workspace / ".claude/sandbox.toml", '[unboxexec]\nallowed_commands = ["^gh "]\n')


@linux_only
@pages_with(lambda page: list(examples(page)))
def test_commands(page, as_in_the_examples, home, workspace):
    asking = {"unboxexec_allowed_commands": ["."], "unboxexec_allowed_env": ["DEBUG"]}
    (workspace / "docs").mkdir()
    (home / "src/other").mkdir()
    with live_shell(asking) as shell:
        run = json.loads(enclave("log", "--json").stdout.splitlines()[0])["run"]
        for line, shown in examples(page):
            if "--lint -f my.sb" in line:
                write("my.sb", '(version 1)\n(deny file-raed* (subpath "/a"))\n')
            if "Trust this?" in shown:
                shown = prepare_trust(shown)
            if "--follow" in line:
                assert_keeps_printing(line)
                continue
            inside = line.startswith(("touch", "enclave unboxexec"))
            script = line.replace("3fa9c1", run)
            result = shell(script) if inside else on_host(f"exec 2>&1 < /dev/null\n{script}")
            output = result.stdout.replace(str(home), "/home/you")
            allowed = (0, 1, 125) if any(words in line for words in FAILING) else (0,)
            assert result.returncode in allowed and "Traceback" not in output, (line, output)
            assert output.startswith(shown), line


def prepare_trust(shown):
    settings = 'unboxexec_allowed_commands = ["^gh "]\n[filesystem]\n'
    write("enclave.toml", f'{settings}allow_write = ["~/notes"]\ndeny_read = ["~/Documents"]\n')
    # The question itself is asked only on a terminal.
    return shown.partition("\nTrust this?")[0]


def assert_keeps_printing(line):
    with subprocess.Popen(["sh", "-c", f"exec {line}"], stdout=subprocess.PIPE) as process:
        first, still_running = process.stdout.readline(), process.poll() is None
        process.kill()
    assert first and still_running


@linux_only
@pages_with(lambda page: blocks(page, "toml"))
def test_settings(page, home, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        free_port = placeholder.getsockname()[1]
    for text in blocks(page, "toml"):
        write(home / ".config/enclave/config.toml", text.replace("[3000]", f"[{free_port}]"))
        result = enclave("run", "--", "echo", "started")
        assert (result.returncode, result.stdout) == (0, "started\n"), result.stderr


@linux_only
def test_the_script_that_answers_requests(scratch):
    (loop,) = (
        text for text in blocks(ROOT / "docs/reference/requests.md", "sh") if "while" in text
    )
    with subprocess.Popen(["sh", "-c", loop], start_new_session=True) as script:
        try:
            wait_for(lambda: list(scratch.glob("run/enclave/*.panel")))
            result = enclave("run", "--", ENCLAVE, "unboxexec", "true")
        finally:
            os.killpg(script.pid, 9)
    assert "Nobody is watching" in result.stderr


@pages_with(lambda page: blocks(page, "scheme"))
def test_profiles(page):
    for text in blocks(page, "scheme"):
        result = enclave("profile", "--lint", "-f", write("example.sb", text))
        assert result.returncode == 0, result.stdout


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links():
    broken = []
    for page in PAGES:
        prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{name_of(page)}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [name for name in map(name_of, PAGES[2:]) if f"({name})" not in readme] == []


def test_the_generated_reference_is_current():
    pages = dict(runpy.run_path(str(ROOT / "scripts/reference.py"))["pages"]())
    assert {page for page in PAGES if "scripts/reference.py. -->" in page.read_text()} == set(pages)
    for page, text in pages.items():
        assert page.read_text() == text, "run .venv/bin/python scripts/reference.py"


def test_the_pages_that_the_source_names_exist():
    sources = [*ROOT.glob("enclave_tui/**/*.py"), *ROOT.glob("presets/**/*.toml")]
    sources.append(ROOT / "enclave_tui/agents/SKILL.md")
    named = {name for each in sources for name in re.findall(r"docs/[\w/]+\.md", each.read_text())}
    assert named and [name for name in named if not (ROOT / name).exists()] == []
