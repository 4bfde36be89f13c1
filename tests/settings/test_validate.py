import contextlib
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from enclave_tui.base.errors import SettingsError
from enclave_tui.settings.table import SECTIONS, TABLE
from enclave_tui.settings.toml_text import toml_document, toml_value
from enclave_tui.settings.validate import MAX_LIST_ENTRIES, parse_settings, problem_with


def refusal(text, **options):
    with pytest.raises(SettingsError) as caught:
        parse_settings(text, "enclave.toml", **options)
    return caught.value


def test_the_ways_to_write_a_section_agree():
    expected = {"env.pass": ("A",), "env.set": {"B": "c"}}
    for text in (
        '[env]\npass = ["A"]\nset = { B = "c" }',
        'env.pass = ["A"]\nenv.set.B = "c"',
        'env = { pass = ["A"], set = { B = "c" } }',
        '[env]\r\npass = ["A"]\r\n[env.set]\r\nB = "c"\r\n',
    ):
        assert parse_settings(text, "x") == expected


def test_empty_sections_set_nothing():
    assert parse_settings("".join(f"[{section}]\n" for section in SECTIONS), "x") == {}


def test_every_default_is_valid():
    assert [key for key, setting in TABLE.items() if problem_with(key, setting.default)] == []


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ("\n[filesystem]\nalow_write = []", 3, "Did you mean filesystem.allow_write?"),
        ("[filesytem]\ndeny_read = []", 2, "Did you mean filesystem.deny_read?"),
        ("deny_read = []", 1, "Did you mean filesystem.deny_read?"),
        ("[sandbox]\nagents = []", 2, "Did you mean agents? It goes above the first [section]."),
        ("[unboxexec]\nallowed_commands = []", 2, "Did you mean unboxexec_allowed_commands?"),
        ("[sandbox]\nprofile = ''", 2, "`enclave import`"),
        ('"sandbox.enabled" = false', 1, "is not a setting"),
        ("[nonsense]", 1, "is not a setting"),
        ("sandbox = true", 1, "must be a table"),
        ("[[sandbox]]\nenabled = true", 1, "must be a table"),
        ('sandbox.enabled = "false"', 1, "true or false"),
        ("sandbox.enabled = 0", 1, "true or false"),
        ('[guard]\nmode = "off"\n[network]\nmode = "off"', 4, '"none", "allowlist", "open"'),
        ("network.mode = []", 1, "must be one of"),
        ("preset = 1", 1, "text in quotes"),
        ("guard.ask_timeout = true", 1, "seconds"),
        ("guard.ask_timeout = nan", 1, "seconds"),
        ("guard.ask_timeout = inf", 1, "seconds"),
        ("guard.ask_timeout = 0", 1, "seconds"),
        ('filesystem.deny_read = "~/x"', 1, "must be a list"),
        ('filesystem.deny_read = [["x"]]', 1, "text in quotes"),
        ('filesystem.deny_read = [""]', 1, "blank"),
        ('filesystem.deny_read = ["a\\u0000"]', 1, "NUL"),
        ('filesystem.deny_read = [" ~/x"]', 1, "starts with a space"),
        ('filesystem.deny_read = ["$HOME/x"]', 1, "variables are not expanded"),
        ('unboxexec_allowed_commands = ["("]', 1, "not an RE2 pattern"),
        ('unboxexec_allowed_commands = ["(?=a)"]', 1, "not an RE2 pattern"),
        ('network.allowed_domains = ["https://a.example/"]', 1, "host alone"),
        ("network.host_ports = [65536]", 1, "port numbers"),
        ("network.host_ports = [true]", 1, "port numbers"),
        ('env.pass = ["PATH"]', 1, "sets itself"),
        ('env.pass = ["*"]', 1, "not a variable's name"),
        ('env.set = { ENCLAVE_SANDBOX = "" }', 1, "sets itself"),
        ('env.set = { "A=B" = "" }', 1, "not a variable's name"),
        ("env.set = { A = 1 }", 1, "text in quotes"),
        ('env.set = { A = "<hidden>" }', 1, "Write the value"),
        ('agents = ["nobody"]', 1, "we don't know"),
        ("sandbox_profile = 'a'\nsandbox_profile_file = 'b'", 2, "Keep one"),
        ("```toml\npreset = 'a'\n```", 1, "Remove the ``` lines"),
        ("preset = 'a'\ragents = []\r", 1, "CR alone"),
        ("\r\npreset =\u00a0'a'", 2, "Retype the character \\xa0 in column 9"),
        ("preset = “free”", 1, "Retype the character “"),
        ("\n\npreset = ", 3, "not valid TOML"),
        ("preset = 'a'\npreset = 'b'\n", 2, "not valid TOML"),
    ],
)
def test_a_fault_names_its_file_line_and_fix(text, line, advice):
    error = refusal(text)
    assert (error.source, error.line) == ("enclave.toml", line)
    assert advice in error.problem


@pytest.mark.parametrize(
    "line", ['provider = "openai"', 'base_url = "x"', 'api_key_env = "K"', 'command = ["x"]']
)
def test_a_workspace_may_not_redirect_the_judge(line):
    assert parse_settings(f"[judge]\n{line}", "config.toml")
    assert "user config" in refusal(f"[judge]\n{line}", in_workspace=True).problem


def test_a_workspace_may_choose_the_judges_model():
    assert parse_settings('judge.model = "m"', "x", in_workspace=True) == {"judge.model": "m"}


@pytest.mark.parametrize(
    "text",
    [
        "a" + ".a" * 400_000 + " = 1",
        "x = {a" + ' . "a"' * 150_000 + " = 1}",
        "[a" + ".'a'" * 200_000 + "]",
        "a = " + "[" * 400_000,
    ],
    ids=["dots", "inline", "header", "brackets"],
)
def test_deep_nesting_is_refused(text):
    assert "nests too deeply" in refusal(text).problem


def test_patterns_that_are_costly_together_are_refused():
    patterns = [rf"{number}\pL{{100}}" for number in range(2000)]
    assert not problem_with("unboxexec_allowed_commands", patterns[:2])
    assert "RE2 instructions" in problem_with("unboxexec_allowed_commands", patterns)


def test_a_list_may_be_long_but_not_endless():
    paths = [f"~/.config/a.b.c/{number}.json" for number in range(MAX_LIST_ENTRIES)]
    values = parse_settings(f"filesystem.deny_read = {toml_value(paths)}", "x")
    assert values == {"filesystem.deny_read": tuple(paths)}
    assert "limit" in refusal(f"filesystem.deny_read = {toml_value([*paths, 'x'])}").problem


@pytest.mark.parametrize(
    "text",
    [
        '"\\u001b[2J\\u202e\\n" = 1',
        "k" * 500_000 + " = 1",
        f'unboxexec_allowed_commands = ["(\\u001b{"a" * 100_000}"]',
        "guard.ask_timeout = " + "9" * 100_000,
        'env.set.A = "\udcff"',
    ],
    ids=["escapes", "long key", "long pattern", "long number", "not UTF-8"],
)
def test_a_message_is_short_and_plain_whatever_the_file_holds(text):
    message = str(refusal(text))
    assert message.isprintable() and len(message) < 600


VALUES = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["A", "mode"]), inner),
    max_leaves=4,
)


@given(VALUES)
def test_any_value_is_accepted_as_it_is_or_refused_with_a_message(value):
    for key in (*TABLE, *SECTIONS):
        with contextlib.suppress(SettingsError):
            values = parse_settings(f"{key} = {toml_value(value)}", "x")
            if key in TABLE:
                assert values == {key: tuple(value) if isinstance(value, list) else value}


@given(st.text() | st.text("'\"\\\n\r\t a#\x7f"))
def test_any_text_is_printed_so_that_it_reads_back(text):
    document = toml_document({"a.list": (text,), "text": text, "a.map": {"K": text}})
    assert tomllib.loads(document) == {"text": text, "a": {"list": [text], "map": {"K": text}}}


@pytest.mark.parametrize("rule", ["^git push", "git pu.*", "make && rm", "Bash(rm)", "rm 'a"])
def test_a_deny_rule_that_would_match_nothing_is_refused(rule):
    with pytest.raises(SettingsError, match="would match nothing"):
        parse_settings(f'guard.denied_commands = ["{rule}"]', "config.toml")
