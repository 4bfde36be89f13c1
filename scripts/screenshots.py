"""Takes the pictures in screenshots/ from the real panel, on Linux.

Usage: screenshots.py [FOLDER]

It runs with an empty /home/you, and with a server on loopback as the proxy for every host.
"""

import asyncio
import html
import os
import re
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from panel_support import CROSS, open_panel  # noqa: E402
from support import repository, write  # noqa: E402

HOME, RUNTIME = Path("/home/you"), "/run/user/1000"
TALL, USUAL, SHORT = (140, 44), (132, 34), (120, 29)
FILES = {
    ".bashrc": r"PS1='\[\e[1;34m\]\W\[\e[0m\] $ '",
    ".ssh/id_ed25519": "made up",
    "notes/todo.md": "",
    ".config/enclave/config.toml": (
        '[network]\nallowed_domains = ["cdn.shop.test", "api.shop.test"]\n\n'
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
# Each line, and what shows once it is done.
WORK = (
    ("curl -sO --output-dir data 'cdn.shop.test/{prices,stock}.csv'; ls data", "stock.csv\n"),
    ("curl -s api.shop.test/health", '"ok"'),
    ("sed -i 's/sum(prices)/round(&, 2)/' cart.py && git diff", "+    return round"),
    ("python3 -m unittest", "OK"),
    ("git commit -am 'Round the total'", "1 file changed"),
    ("cat ~/.ssh/id_ed25519", "id_ed25519: No such"),
    ("echo 'ship the cart' >> ~/notes/todo.md", "todo.md: "),
)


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
        if str(ROOT) in html.unescape(svg):
            sys.exit(f"{name}.svg would show {ROOT}:\n{self.panel.text()}")
        # Viewers would otherwise fetch fonts from a third party, and some would drop the spaces.
        svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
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
    await panel.sees("shop $")
    await camera.new_pane("blog")
    await panel.press("down")
    await panel.enter("python3 -m http.server -b 127.0.0.1")
    await panel.sees("port 8000")
    await camera.new_pane("api")
    await panel.press("alt+s")
    await panel.click("protected")
    await panel.sees("preset  protected")
    await panel.press("enter")
    await camera.type("ls && git status --short", "build/")
    await camera.type("rm -rf build")
    await panel.waiting(1)

    await panel.click("bash · shop")
    for line, outcome in WORK:
        await camera.type(line, outcome)
    await camera.type("enclave unboxexec -- git push origin main")
    await panel.waiting(2)
    await panel.press(CROSS, "b", CROSS, "down")
    await camera.shot("run", "RUN ON HOST", "api.shop.test", "opens   ~/notes")

    await panel.pilot.resize_terminal(*SHORT)
    await panel.answer("d")
    await panel.waiting(1)
    await panel.press("[")
    await camera.shot("review", "RUN COMMAND", "at exec")
    await panel.answer("a")
    await panel.waiting(0)
    await panel.press("]", "escape")
    await camera.type("curl -s docs.shop.test/status")
    await panel.answer("A")
    await panel.waiting(0)
    await panel.press("escape")
    await camera.type("echo 'alias ship=make' >> ~/.bashrc", ".bashrc: ")
    await camera.type("mkdir -p ~/exports/2027", "exports")
    await camera.type("for f in data/*; do cp $f ~/notes; done", "notes/stock.csv")
    await panel.pilot.resize_terminal(*USUAL)
    await panel.press(CROSS)
    await camera.shot("blocked", "opens   ~/notes", "a allow this run")


async def other_tabs(camera: Camera) -> None:
    panel = camera.panel
    await panel.press("4")
    await camera.shot("activity", "git push origin main")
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
        await changes(camera)
        await other_tabs(camera)


def enter_empty_home(folder: Path) -> None:
    """Starts this script again. What it needs from the real /home stays where it is."""
    mounts = ["--dev-bind", "/", "/", "--tmpfs", "/home", "--dir", HOME, "--tmpfs", "/run"]
    mounts += ["--perms", "0700", "--dir", RUNTIME]
    for needed in (ROOT, folder, sys.base_prefix):
        mounts += ["--bind", needed, needed]
    environment = {"HOME": HOME, "XDG_RUNTIME_DIR": RUNTIME, "SHELL": "/bin/bash"}
    environment |= {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "COLORTERM": "truecolor"}
    bwrap = shutil.which("bwrap") or sys.exit("The screenshots need Linux and bubblewrap.")
    command = [sys.executable, __file__, folder, "--inside"]
    os.execve(bwrap, [bwrap, "--die-with-parent", *mounts, "--", *command], environment)


def main() -> None:
    folder = Path(sys.argv[1]).resolve() if sys.argv[1:] else ROOT / "screenshots"
    if sys.argv[2:] != ["--inside"]:
        folder.mkdir(exist_ok=True)
        enter_empty_home(folder)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hosts)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ["HTTP_PROXY"] = os.environ["HTTPS_PROXY"] = f"http://127.0.0.1:{server.server_port}"
    for name, text in FILES.items():
        write(HOME / name, text)
    for name in ("blog", "api", "shop"):
        os.chdir(repository(HOME / "src" / name))
    write(HOME / "src/api/build/server.o", "")
    asyncio.run(take(folder))


if __name__ == "__main__":
    main()
