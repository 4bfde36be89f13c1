"""Takes the pictures in screenshots/ from the real panel, on Linux.

Usage: screenshots.py [FOLDER]

It runs with an empty /home/you and no network. Servers on loopback play every host, and a scripted
model drives the real Claude Code, which comes from PATH or from $ENCLAVE_AGENTS/bin.
"""

import asyncio
import html
import os
import re
import shutil
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from pytest import MonkeyPatch

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from agent_support import FINISHED, KEY, Claude, Model  # noqa: E402
from agent_support import _Handler as ModelHandler  # noqa: E402
from credential_support import behind_every_name  # noqa: E402
from git_support import PASSWORD, Backend, git  # noqa: E402
from panel_support import CROSS, open_panel  # noqa: E402
from support import LoopbackServer, repository, serving, write  # noqa: E402

HOME, RUNTIME = Path("/home/you"), "/run/user/1000"
INSTALLED, SERVED = HOME / ".local/share/pipx/venvs/enclave-tui", Path("/run/served")
# No picture may show these.
PRIVATE = (str(ROOT), *([] if sys.base_prefix.startswith("/usr") else [sys.base_prefix]))
TALL, USUAL, SHORT = (140, 44), (132, 34), (120, 29)
FILES = {
    ".bashrc": r"PS1='\[\e[1;34m\]\W\[\e[0m\] $ '",
    ".ssh/id_ed25519": "made up",
    ".git-credentials": f"https://ann:{PASSWORD}@github.com\n",
    ".claude/settings.json": (
        '{"tui": "default", "permissions": {"defaultMode": "acceptEdits", "allow": ["Bash"]}}'
    ),
    "notes/todo.md": "",
    ".config/enclave/config.toml": (
        '[network]\nallowed_domains = ["cdn.shop.test"]\n\n'
        '[filesystem]\nallow_read = ["~/.bashrc", "~/notes"]\n\n'
        '[env]\nset = { GIT_PAGER = "cat" }\n'
    ),
    "src/shop/.gitignore": "__pycache__\ndata\n",
    "src/shop/data/prices.csv": "",
    "src/shop/cart.py": "def total(prices):\n    return sum(prices)\n",
    "src/shop/data/cart.new": (
        '"""The shopping cart."""\n\nTAX = 0.2  # The standard rate\n\n\n'
        "def total(prices):\n    return round(sum(prices), 2)\n\n\n"
        "def with_tax(prices):\n    if not prices:\n"
        '        raise ValueError("The cart is empty.")\n    return total(prices) * (1 + TAX)\n'
    ),
    "src/shop/test_cart.py": (
        "import unittest\nfrom cart import total\n\n\nclass Cart(unittest.TestCase):\n"
        "    def test_total(self):\n        self.assertEqual(total([2, 3]), 5)\n"
    ),
}
PROMPT = "Round the cart's total to cents, test it and push a branch."
COMMANDS = (
    "python3 -m unittest 2>&1 | tail -n 3",
    "echo 'Ship the cart' >> ~/notes/todo.md",
    "git switch -qc round && git commit -qam 'Round the total'",
    "git push -u origin round",
)


class Sites(Backend, ModelHandler):
    """Plays GitHub and the model."""

    def do_GET(self) -> None:
        if self.headers["Host"] == "github.com":
            return super().do_GET()
        self.close_connection = True
        return ModelHandler.do_POST(self) if self.command == "POST" else self.send_error(404)

    do_HEAD = do_POST = do_GET


class Hosts(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = b"1,2.50\n" * 20_000 if self.path.endswith(".csv") else b'{"status": "ok"}\n'
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_) -> None:
        pass


class Camera:
    def __init__(self, panel, folder: Path) -> None:
        self.panel, self._folder = panel, folder

    async def shot(self, name: str, *texts: str) -> None:
        await self.panel.sees(*texts)
        await self.panel.pilot.pause(1.5)
        svg = self.panel.app.export_screenshot(title="enclave-tui")
        if shown := [path for path in PRIVATE if path in html.unescape(svg)]:
            sys.exit(f"{name}.svg would show {shown[0]}:\n{self.panel.text()}")
        # Viewers would otherwise fetch fonts from a third party, and some would drop the spaces.
        svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
        # Few fonts have these two symbols of Claude Code's.
        svg = svg.replace("⎿", "└").replace("⏵", "▸")
        svg = svg.replace("<text ", '<text xml:space="preserve" ')
        (self._folder / f"{name}.svg").write_text(svg)

    async def type(self, line: str, outcome: str = "") -> None:
        panel = self.panel
        await panel.until(lambda: panel.pane.screen_text().rstrip().endswith("$"))
        await panel.enter(line)
        await panel.until(lambda: outcome in re.sub(r" +\n", "\n", panel.pane.screen_text()))

    async def new_pane(self, folder: str) -> None:
        await self.panel.press(CROSS, "+")
        await self.panel.sees("What should run?")
        await self.panel.press("f")
        await self.panel.sees("Choose a workspace")
        await self.panel.enter(f"../{folder}")
        await self.panel.sees(f"folder  ~/src/{folder}")


async def at_work(camera: Camera) -> None:
    panel = camera.panel
    await panel.sees("your shell")
    await panel.press("enter")
    await panel.sees("Make auto mode your default")
    await panel.pilot.pause(1)
    await panel.press("down", "enter")
    await panel.sees(Claude.ready)
    await camera.new_pane("blog")
    await panel.press("down", "down")
    await panel.enter("python3 -m http.server -b 127.0.0.1")
    await panel.sees("port 8000")

    await panel.click("claude · shop")
    await panel.sees(Claude.ready)
    panel.send(*PROMPT)
    await panel.sees(PROMPT)
    await panel.pilot.pause(1)
    await panel.press("enter")
    await panel.waiting(1)
    await panel.answer("A")
    await panel.sees("PUSH")
    await panel.press("b")
    await panel.click("1 waiting")
    await camera.shot("run", "Claude Code", "Round the total", "opens   ~/notes")
    await panel.answer("a")
    await panel.sees(FINISHED)


async def in_shells(camera: Camera) -> None:
    panel = camera.panel
    await panel.press("escape")
    await camera.new_pane("api")
    await panel.press("alt+s")
    await panel.click("protected")
    await panel.sees("preset  protected")
    await panel.press("down", "enter")
    await camera.type("ls && git status --short", "build/")
    await camera.type("rm -rf build")
    await panel.waiting(1)
    await panel.pilot.resize_terminal(*SHORT)
    await panel.press(CROSS)
    await camera.shot("review", "RUN COMMAND", "at exec")
    await panel.answer("a")
    await panel.waiting(0)

    await panel.press("escape")
    await camera.new_pane("shop")
    await panel.click("your shell")
    await camera.type("enclave unboxexec -- git push --tags")
    await panel.answer("d")
    await panel.waiting(0)
    await panel.press("escape")
    await camera.type("cat ~/.ssh/id_ed25519", "id_ed25519: No such")
    await camera.type("curl -s docs.shop.test/status")
    await panel.answer("A")
    await panel.waiting(0)
    await panel.press("escape")
    await camera.type("curl -sO --output-dir data cdn.shop.test/stock.csv; ls data", "stock.csv\n")
    await camera.type("echo 'alias ship=make' >> ~/.bashrc", ".bashrc: ")
    await camera.type("mkdir -p ~/exports/2027", "exports")
    await camera.type("for f in data/*; do cp $f ~/notes; done", "notes/stock.csv")
    await panel.pilot.resize_terminal(*USUAL)
    await panel.press(CROSS)
    await camera.shot("blocked", "opens   ~/notes", "a allow this run")


async def other_tabs(camera: Camera) -> None:
    panel = camera.panel
    await panel.press("4")
    await camera.shot("activity", "git push --tags")
    await panel.press("2")
    await panel.sees("Seatbelt")
    await panel.press("a")
    await panel.enter("write ~/.bashrc")
    await camera.shot("profile", "DENY")
    await panel.press("escape", "3")
    await panel.sees("protected")
    await camera.shot("presets")
    await panel.press("5")
    await panel.sees("checked in")
    await panel.click("Secrets are unreadable")
    await camera.shot("doctor")


async def changes(camera: Camera) -> None:
    panel = camera.panel
    await panel.press("1", "escape")
    await camera.type("cp data/cart.new cart.py; echo 'test:' > Makefile; rm test_cart.py")
    await panel.press(CROSS, "6")
    await panel.sees("1 deleted")
    await panel.click("M cart.py")
    await camera.shot("changes", "def with_tax")


async def take(folder: Path) -> None:
    async with open_panel(size=TALL) as panel:
        camera = Camera(panel, folder)
        await at_work(camera)
        await in_shells(camera)
        await changes(camera)
        await other_tabs(camera)


def enter_empty_home(folder: Path) -> None:
    """Starts this script again. What it needs from the real /home stays where it is."""
    bwrap = shutil.which("bwrap") or sys.exit("The screenshots need Linux and bubblewrap.")
    agents = os.environ.get("ENCLAVE_AGENTS")
    claude = shutil.which("claude", path=agents and f"{agents}/bin") or sys.exit(
        "The screenshots need Claude Code. Put it on PATH, or name its prefix in ENCLAVE_AGENTS."
    )
    flags = ["--die-with-parent", "--unshare-net", "--unshare-user", "--uid", "1000"]
    flags += ["--dev-bind", "/", "/", "--tmpfs", "/home", "--dir", HOME, "--tmpfs", "/run"]
    flags += ["--perms", "0700", "--dir", RUNTIME]
    for needed in (ROOT, folder, sys.base_prefix):
        flags += ["--bind", needed, needed]
    flags += ["--ro-bind", sys.prefix, INSTALLED, "--ro-bind", claude, HOME / ".local/bin/claude"]
    environment = {"HOME": HOME, "XDG_RUNTIME_DIR": RUNTIME, "SHELL": "/bin/bash"}
    environment |= {"PATH": f"{HOME}/.local/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}
    environment |= {"COLORTERM": "truecolor"}
    command = [INSTALLED / "bin/python", __file__, folder, "--inside"]
    os.execve(bwrap, [bwrap, *flags, "--", *command], environment)


def make_projects() -> None:
    for name, text in FILES.items():
        write(HOME / name, text)
    for name in ("blog", "api", "shop"):
        os.chdir(repository(HOME / "src" / name))
    write(HOME / "src/api/build/server.o", "")
    git(f"git clone -q --bare . {SERVED}/you/shop.git")
    git("git remote add origin https://github.com/you/shop.git")
    git("git config --global credential.helper store")


def main() -> None:
    folder = Path(sys.argv[1]).resolve() if sys.argv[1:] else ROOT / "screenshots"
    if sys.argv[2:] != ["--inside"]:
        folder.mkdir(exist_ok=True)
        enter_empty_home(folder)
    make_projects()
    model, patch = Model(), MonkeyPatch()
    model.RequestHandlerClass, model.root, model.pauses, model.seen = Sites, str(SERVED), False, []
    model.private = {}
    claude = Claude(model, "")
    claude.set_up(patch)
    patch.delenv("ANTHROPIC_BASE_URL")
    edit = claude.edit(HOME / "src/shop/cart.py", "sum(prices)", "round(sum(prices), 2)")
    model.play(*edit, *map(claude.bash, COMMANDS))
    names = ("api.anthropic.com", "github.com")
    with (
        behind_every_name(model, SERVED / "tls", patch, *names),
        serving(LoopbackServer(Hosts)) as web,
    ):
        os.environ.update(HTTP_PROXY=web.url, ANTHROPIC_API_KEY=KEY)
        asyncio.run(take(folder))


if __name__ == "__main__":
    main()
