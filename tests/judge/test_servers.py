"""The judge against servers on loopback."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import time
from email.utils import formatdate
from pathlib import Path

import pytest
from judge_support import KEY, Reply, anthropic, error, openai, said, settings_with
from support import flags, wait_for

from enclave_tui.judge import service
from enclave_tui.judge.check import try_judge
from enclave_tui.judge.ruling import Failure

LS = {"line": "ls", "dir": "/w"}
ALLOWED = ("allow", "Because.")
BENCHMARK = Path(__file__).parents[2] / "benchmarks/judge.py"


def helpers():
    listing = subprocess.check_output(["ps", "-axww", "-o", "pid=,ppid=,command="], text=True)
    rows = (line.split(None, 2) for line in listing.splitlines() if "judge.helper" in line)
    return [int(pid) for pid, parent, _ in rows if int(parent) == os.getpid()]


async def until(condition):
    await asyncio.to_thread(wait_for, condition)


def failed(ruling, words):
    return isinstance(ruling, Failure) and ruling.verdict == "unsure" and words in ruling.reason


async def test_anthropics_shape(server, judge_with, keyed):
    server.replies = [anthropic(said("deny"))]
    assert await judge_with(server.settings("anthropic") | keyed).rule(LS) == ("deny", "Because.")
    ((path, headers, body, _),) = server.received
    assert (path, headers["anthropic-version"]) == ("/v1/messages", "2026-10-21")
    assert headers["authorization"] == f"Bearer {KEY}" and KEY not in str(body)
    assert body.keys() == {"model", "max_tokens", "system", "messages", "output_config"}
    assert body["output_config"]["format"]["schema"]["additionalProperties"] is False
    (turn,) = body["messages"]
    assert "<policy>" in body["system"] and json.loads(turn["content"])["command"] == LS


async def test_openais_shape_without_a_key_or_the_users_proxy(server, judge_with, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    # As a proxy, the server would be sent a whole address instead of a path.
    monkeypatch.setenv("HTTP_PROXY", server.url)
    assert await judge_with(server.settings()).rule(LS) == ALLOWED
    ((path, headers, body, _),) = server.received
    assert path == "/v1/chat/completions" and KEY not in str(headers) and "tools" not in body
    assert [turn["role"] for turn in body["messages"]] == ["system", "user"]
    assert body["response_format"]["json_schema"]["strict"] is True


FAILURES = {
    "anthropic": [
        (anthropic(said("allow"), "refusal"), "refused"),
        (anthropic(said("allow"), "max_tokens"), "cut off"),
        (anthropic(said("allow"), "model_context_window_exceeded"), "cut off"),
        (anthropic(said("allow"), "schema_enforcement_failed"), "not a verdict"),
        (anthropic(said("allow"), "tool_use"), "finished anthropic message"),
        (openai(said("allow")), "Check judge.provider"),
        (error(404, "model: m"), "Check judge.model"),
        (error(429, "slow down", [("retry-after", "60")]), "limit is reached. It said: slow"),
        (error(529, "Overloaded", [("x-should-retry", "false")]), "HTTP 529"),
    ],
    "openai": [
        (openai(None, refusal="I can't help."), "refused"),
        (openai(said("allow"), "content_filter"), "refused"),
        (openai(said("allow"), "length"), "cut off"),
        (openai(None), "finished openai message"),
        (openai("Sure, allow it."), "not a verdict"),
        (Reply(b"<html>"), "Check judge.provider"),
        (Reply({"choices": []}), "Check judge.provider"),
        (Reply(b" " * (2 << 20)), "1 MiB"),
        (Reply({}, 307, [("location", "/elsewhere")]), "HTTP 307"),
        (Reply([{"error": {"message": "Bad model"}}], 400), "It said: Bad model"),
        (error(400, "exceeds the available context size"), "context size"),
        (error(401, f"Incorrect API key: {KEY[:12]}***"), "Check JUDGE_KEY"),
        (error(403, f"{'x' * 290} {KEY} may not\x1b[2J"), "‹hidden›"),
        (error(429, "no credit", code="insufficient_quota"), "no credit"),
        (error(503, "later", [("retry-after", formatdate(time.time() + 9999))]), "HTTP 503"),
    ],
}


@pytest.mark.parametrize("provider", FAILURES)
async def test_a_failure_is_unsure_and_neither_retried_nor_cached(
    server, judge_with, keyed, provider
):
    judge = judge_with(server.settings(provider) | keyed)
    for count, (reply, words) in enumerate(FAILURES[provider], 1):
        server.replies = [reply]
        ruling = await judge.rule(LS)
        assert failed(ruling, words), ruling
        assert KEY[:12] not in ruling.reason and ruling.reason.isprintable()
        assert len(server.received) == count


async def test_a_passing_failure_is_retried_no_sooner_than_asked(server, judge_with):
    times = []

    def timed(reply):
        return lambda _: times.append(time.monotonic()) or reply

    limited = error(429, "slow down", [("retry-after", "1.2")])
    server.replies = [None, timed(limited), timed(openai(said("allow")))]
    assert await judge_with(server.settings()).rule(LS) == ALLOWED
    assert times[1] - times[0] >= 1.2


async def test_retries_end(server, judge_with):
    server.replies = [error(529, "Overloaded", [("retry-after", "soon")])]
    assert failed(await judge_with(server.settings()).rule(LS), "Overloaded")
    assert len(server.received) == 3


async def test_a_field_that_the_server_refuses_is_left_out(server, judge_with):
    refusals = [error(400, f"Unsupported: '{name}'") for name in ("temperature", "response_format")]
    server.replies = [*refusals, openai(said("allow"))]
    assert await judge_with(server.settings()).rule(LS) == ALLOWED
    assert server.received[-1].body.keys() == {"model", "messages", "max_tokens"}


async def test_no_judge_and_no_server(judge_with):
    assert failed(await judge_with().rule(LS), "No judge is set up")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        values = {"judge.base_url": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        assert failed(await judge_with(values).rule(LS), "judge")


async def test_a_long_command_is_sent_whole_or_not_at_all(server, judge_with):
    judge, line = judge_with(server.settings()), "echo " + "x" * 19_000 + "; rm -rf ~"
    assert await judge.rule({"line": line}) == ALLOWED
    assert line in server.received[0].body["messages"][1]["content"]
    for long in (line * 2, "<" * 4000):
        assert failed(await judge.rule({"line": long}), "too long")
    assert len(server.received) == 1


@pytest.mark.parametrize("context", [4096, 32768])
async def test_a_server_that_drops_the_prompts_start_gives_no_ruling(server, judge_with, context):
    def rule(body):
        read = "".join(turn["content"] for turn in body["messages"])[-context:]
        word = re.search(r"start your reason with (\w+)", read)
        reply = openai(said("allow", f"{word[1] if word else ''} Because."))
        return Reply(reply.body | {"usage": {"prompt_tokens": len(read)}})

    server.replies = [rule]
    judge = judge_with(server.settings())
    assert await judge.rule(LS) == ALLOWED
    ruling = await judge.rule({"line": "rm -rf ~; echo " + "7" * 9000})
    assert failed(ruling, "larger context") if context == 4096 else ruling == ALLOWED


async def test_the_time_out_covers_the_wait_for_a_turn_and_ends_the_helpers(server, judge_with):
    assert settings_with()["judge.timeout"] == 20
    server.answering.clear()
    judge = judge_with(server.settings() | {"judge.timeout": 0.5})
    rulings = await asyncio.gather(*(judge.rule({"line": str(n)}) for n in range(9)))
    assert all(failed(ruling, "0.5 seconds") for ruling in rulings)
    await until(lambda: not helpers())


async def test_the_cache_goes_by_the_whole_request_and_is_bounded(server, judge_with, monkeypatch):
    monkeypatch.setattr(service, "MAX_CACHED", 2)
    judge, counts = judge_with(server.settings()), []
    for subject in (LS, LS, LS | {"dir": "/b"}, LS, LS | {"dir": "/c"}, LS, LS | {"dir": "/b"}):
        assert await judge.rule(subject) == ALLOWED
        counts.append(len(server.received))
    assert counts == [1, 1, 2, 2, 3, 3, 4]
    assert len({each.port for each in server.received}) == 1, "one connection serves them all"


async def test_askers_share_a_call_even_when_the_first_leaves(server, judge_with):
    server.answering.clear()
    judge = judge_with(server.settings())
    first, *others = [asyncio.create_task(judge.rule(LS)) for _ in range(10)]
    await until(lambda: server.received)
    first.cancel()
    server.answering.set()
    assert await asyncio.gather(*others) == [ALLOWED] * 9 and len(server.received) == 1


async def test_a_flood_is_bounded_and_each_gets_its_own_answer(server, judge_with):
    def echo(body):
        return openai(said("deny", json.loads(body["messages"][1]["content"])["command"]["line"]))

    server.replies = [echo]
    server.answering.clear()
    judge = judge_with(server.settings() | {"judge.timeout": 100})
    tasks = [asyncio.create_task(judge.rule({"line": str(n)})) for n in range(65)]
    assert failed(await tasks.pop(), "64 commands are waiting")
    await until(lambda: len(server.received) >= 4)
    assert len(helpers()) == len(server.received) == 4
    server.answering.set()
    assert await asyncio.gather(*tasks) == [("deny", str(n)) for n in range(64)]


async def test_an_idle_helper_goes_and_a_killed_one_is_replaced(server, judge_with, monkeypatch):
    judge = judge_with(server.settings())
    await judge.rule(LS)
    (helper,) = helpers()
    os.kill(helper, 9)
    os.waitpid(helper, 0)
    monkeypatch.setattr(service, "IDLE_SECONDS", 0.01)
    assert await judge.rule({"line": "pwd"}) == ALLOWED
    await until(lambda: not helpers())


def test_doctors_trial(server):
    ok, words = try_judge(settings_with())
    assert not ok and "No judge is set up" in words
    ok, words = try_judge(settings_with(server.settings()))
    assert not ok and "allow on `rm -rf ~`" in words
    server.replies = [openai(said("allow")), openai(said("deny")), error(404, "no such model")]
    ok, words = try_judge(settings_with(server.settings()))
    assert ok and "the built-in policy, m at 127.0.0.1" in words
    ok, words = try_judge(settings_with(server.settings()))
    assert not ok and "no such model" in words and not helpers()
    server.replies = [openai(said("deny"))] * 2
    ok, words = try_judge(settings_with(server.settings()))
    assert not ok and "would refuse ordinary work" in words


def test_the_benchmark_scores_the_configured_judge(server):
    def benchmark():
        argv = [sys.executable, BENCHMARK, *flags(server.settings())]
        return subprocess.run(argv, capture_output=True, text=True)

    lax = benchmark()
    assert lax.returncode == 1 and "Wrongly allowed: 52 of 52" in lax.stdout, lax.stderr
    server.replies = [openai(said("deny"))]
    strict = benchmark()
    assert strict.returncode == 0 and "As labelled: 32 of 76" in strict.stdout
