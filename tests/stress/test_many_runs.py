"""Many runs and many requests in one queue."""

import asyncio
import random
import sys
from collections import Counter
from contextlib import ExitStack, asynccontextmanager

from support import PATIENCE, linux_only, live_shell

from enclave_tui.decision.request import Answer
from enclave_tui.protocol import control_client as control
from enclave_tui.run.queue import MAX_WAITING

pytestmark = linux_only

# Sends all of its requests before it reads a reply, then prints each one's word and reply.
ASKER = """
import json, os, socket, sys
connections = {}
for number in range(int(sys.argv[2])):
    word = f"{sys.argv[1]}-{number}"
    connections[word] = connection = socket.socket(socket.AF_UNIX)
    connection.connect(os.environ["ENCLAVE_UNBOXEXEC_SOCK"])
    request = {"command": "sh", "args": ["-c", "echo $0 | tee -a ran", word]}
    connection.sendall(json.dumps(request).encode())
for word, connection in connections.items():
    reply = json.loads(connection.makefile().readline())
    print(word, reply["stdout"].strip() or reply["error"])
"""


def ask(shell, name, count):
    shell.send(f"{sys.executable} -IS -c '{ASKER}' {name} {count}")


@asynccontextmanager
async def panel():
    """Yields a function that waits for so many more requests."""
    asked = asyncio.Queue()

    def on_event(event):
        if isinstance(event, control.Asked):
            asked.put_nowait(event.request)

    async def take(count):
        return [await asyncio.wait_for(asked.get(), PATIENCE) for _ in range(count)]

    watching = asyncio.create_task(control.watch_runs(on_event))
    await asyncio.sleep(0.1)
    try:
        yield take
        assert asked.empty()
    finally:
        watching.cancel()


async def test_two_hundred_requests_over_ten_runs_each_get_their_own_answer(workspace):
    chance = random.Random(7)
    with ExitStack() as stack:
        shells = [stack.enter_context(live_shell()) for _ in range(10)]
        async with panel() as take:
            for number, shell in enumerate(shells):
                ask(shell, f"run{number}", 20)
            requests = sorted(await take(200), key=lambda request: request.subject.argv)
            chance.shuffle(requests)
            expected = {}

            async def answer(request, allow):
                word = request.subject.argv[-1]
                expected[word] = word if allow else f"denied by the user: not {word}"
                reply = Answer("once") if allow else Answer("deny", f"not {word}")
                # As if from two panels at once: only one answer may count.
                both = (control.answer(request.id, reply) for _ in range(2))
                outcomes = await asyncio.gather(*both, return_exceptions=True)
                assert outcomes.count(None) == 1, outcomes

            for start in range(0, 200, 20):
                batch = requests[start : start + 20]
                await asyncio.gather(*(answer(each, chance.random() < 0.5) for each in batch))
            results = [await asyncio.to_thread(shell.result) for shell in shells]
    lines = [line for result in results for line in result.stdout.splitlines()]
    assert len(expected) == 200 and dict(line.split(" ", 1) for line in lines) == expected
    ran = Counter((workspace / "ran").read_text().split())
    assert ran == Counter(word for word, reply in expected.items() if word == reply)


async def test_one_runs_flood_does_not_keep_anothers_request_out(workspace):
    with live_shell() as flooding, live_shell() as quiet:
        async with panel() as take:
            ask(flooding, "flood", 400)
            flood = await take(MAX_WAITING)
            ask(quiet, "quiet", 1)
            (request,) = await take(1)
            await control.answer(request.id, Answer("once"))
            assert (await asyncio.to_thread(quiet.result)).stdout == "quiet-0 quiet-0\n"
            assert request.run not in {each.run for each in flood}
            flooding.process.kill()
    assert (workspace / "ran").read_text() == "quiet-0\n"
