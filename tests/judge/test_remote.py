"""The judge behind the host's proxy, and gateways' ways to reply."""

import pytest
from judge_support import KEY, Reply, openai, said
from proxy_support import socks_proxy

LS = {"line": "ls", "dir": "/w"}
ALLOWED = ("allow", "Because.")
REMOTE = {"judge.provider": "openai", "judge.base_url": "http://judge.test/v1"}


async def test_a_socks_proxy_with_a_login(server, judge_with, monkeypatch):
    with socks_proxy(server) as (address, heard):
        monkeypatch.setenv("ALL_PROXY", f"socks5://ann:p%40w@{address}")
        assert await judge_with(REMOTE).rule(LS) == ALLOWED
    assert heard[1:] == [b"\1\3ann\3p@w", b"\5\1\0\3\x0ajudge.test\0\x50"]


async def test_a_range_in_no_proxy_leaves_other_hosts_proxied(server, judge_with, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", server.url)
    monkeypatch.setenv("NO_PROXY", "fd00::/8,10.0.0.0/8,.corp.test")
    assert await judge_with(REMOTE).rule(LS) == ALLOWED
    assert server.received[0].path == "http://judge.test/v1/chat/completions"


async def test_an_unusable_proxy_is_named_without_its_password(judge_with, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks4://ann:hunter2@127.0.0.1")
    verdict, reason = await judge_with(REMOTE).rule(LS)
    assert verdict == "unsure" and "ALL_PROXY" in reason and "hunter2" not in reason


async def test_content_as_a_list_is_read_without_its_thinking(server, judge_with):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": said("deny")}]}
    server.replies = [openai([thinking, {"type": "text", "text": said("allow")}])]
    assert await judge_with(server.settings()).rule(LS) == ALLOWED


_FINISHED = openai(said("allow")).body["choices"][0]


@pytest.mark.parametrize(
    ("provider", "body", "cause"),
    [
        ("openai", {"error": {"message": "No credit", "code": 402}}, "402. It said: No credit"),
        ("openai", {"error": "No model is loaded"}, "an error. It said: No model is loaded"),
        ("openai", {"error": {"message": KEY, "code": 401}}, "wants a valid key"),
        ("openai", {"choices": [_FINISHED | {"error": {"message": "Cut"}}]}, "It said: Cut"),
        ("openai", openai([{"type": "refusal", "refusal": "No."}]).body, "refused"),
        ("anthropic", {"type": "error", "error": {"message": "Overloaded"}}, "It said: Overloaded"),
    ],
)
async def test_a_failure_inside_a_200_gets_its_cause(server, judge_with, provider, body, cause):
    server.replies = [Reply(body)]
    verdict, reason = await judge_with(server.settings(provider)).rule(LS)
    assert verdict == "unsure" and cause in reason and KEY not in reason


async def test_a_passing_error_inside_a_200_is_retried(server, judge_with):
    fine = Reply(openai(said("allow")).body | {"error": None})
    server.replies = [Reply({"error": {"message": "Busy", "code": 502}}), fine]
    assert await judge_with(server.settings()).rule(LS) == ALLOWED
