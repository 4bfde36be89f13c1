"""A copy keeps what its allow-list names, and nothing that may be a secret."""

import tomllib

import pytest
from support import write

from enclave_tui.base import data
from enclave_tui.policy.home.secret_text import cleaned
from enclave_tui.policy.home.settings_filters import Filter
from enclave_tui.policy.home.start_up_files import secret_variables
from enclave_tui.policy.home.tool_settings import file_status

TOKEN = "a1b2c3d4e5f6g7h8i9j0"
GUID = "1b4e28ba-2fa1-11d2-883f-0016d3cca427"
FILES = {
    "npm": ("registry=https://r.example/\n//r.example/:_authToken=S\n", "r.example"),
    "yarn": (
        'npmScopes:\n  corp:\n    npmRegistryServer: "https://u:S@r.example" # S\n'
        "    npmAuthToken: S\nplugins:\n  - path: S\n",
        '{"corp": {"npmRegistryServer": "https://r.example"}}',
    ),
    "yarn-classic": ('# S\n"@c:registry" "https://r.example"\n"//r/:_authToken" S\n', "r.example"),
    "pip": ("[install]\nindex_url: https://S@r.example\nclient-cert = S\n", "r.example"),
    "uv": ('[[index]]\nurl = "https://u:S@r.example"\npassword = "S"\n', "r.example"),
    "cargo": ('[env]\nA = "S"\n[source.crates-io]\nreplace-with = "corp"\n', '"corp"'),
    "maven": (
        "<settings><!-- S --><profiles><profile><id>corp</id><properties><pw>S</pw></properties>"
        "<repositories><repository><url>https://u:S@r.example</url></repository></repositories>"
        "</profile></profiles></settings>",
        "<url>https://r.example</url>",
    ),
    "gradle": ("pw=a\\\n  org.gradle.caching=S\nrepoUrl : https\\://u\\:S@r.example\n", "//r.ex"),
    "go": ("GOPROXY=https://u:S@a.example|https://S@b.example\nGOAUTH=S\n", "e|https://b.example"),
    "mise": ('[env]\nA = "S"\n[tools]\nnode = { version = "22", postinstall = "S" }', '"22"'),
    "jj": ('[user]\nname = "Ann" # S\n[fix.tools.a]\ncommand = ["S"]\n', '"Ann"'),
    "git": ('[credential]\nhelper = !echo S\n[core]\neditor = "vi -n" ; S\n', '"vi -n"'),
}


def copy_of(tool, content, folder):
    (folder / "original").write_bytes(content)
    made = Filter(data.load("builtin/tool_settings")[tool], "", file_status)
    made.copy([str(folder / "original")])
    return "".join(made.copies.values())


@pytest.mark.parametrize("tool", data.load("builtin/tool_settings"))
def test_settings_stay_and_secrets_go_however_the_file_is_saved(tool, scratch):
    text, kept = FILES[tool]
    text = text.replace("Scopes", "@@").replace("Server", "##").replace("S", "hunter")
    text = text.replace("@@", "Scopes").replace("##", "Server")
    copy = copy_of(tool, text.encode(), scratch)
    assert kept in copy and "hunter" not in copy
    for encoding in ("utf-8-sig", "utf-16"):
        assert copy_of(tool, text.replace("\n", "\r\n").encode(encoding), scratch) == copy
    assert "=" not in copy_of(tool, b"", scratch)


@pytest.mark.parametrize("name", ["christophersmith85", "design-tokens", "acme-auth"])
@pytest.mark.parametrize(
    ("tool", "text"),
    [
        ("npm", "@NAME:registry=https://r.example/"),
        ("yarn-classic", '"@NAME:registry" "https://r.example/"'),
        ("go", "GOPRIVATE=github.com/NAME/*"),
        ("jj", 'user.email = "NAME@example.com"'),
        ("git", "[user]\nemail = 12345+NAME@users.noreply.github.com"),
        ("git", "[user]\nsigningKey = NAME"),
        ("git", '[url "git@NAME.example:NAME/"]\ninsteadOf = work:'),
        ("git", '[includeIf "gitdir:~/NAME/"]\npath = work'),
        ("git", '[includeIf "hasconfig:remote.*.url:git@r.example:NAME/**"]\npath = work'),
        ("git", '[includeIf "hasconfig:remote.*.url:https://r.example/NAME/**"]\npath = work'),
    ],
)
def test_a_name_is_not_taken_for_a_secret(tool, text, name, scratch):
    assert name in copy_of(tool, text.replace("NAME", name).encode(), scratch)


@pytest.mark.parametrize("login", ["hunter", "ann:hunter"])
def test_an_includes_condition_loses_its_login(login, scratch):
    text = f'[includeIf "hasconfig:remote.*.url:https://{login}@r.example/**"]\npath = work'
    assert '"hasconfig:remote.*.url:https://r.example/**"' in copy_of("git", text.encode(), scratch)


def test_where_git_pushes_to_stays_as_it_is(scratch):
    text = b'[remote]\npushDefault = fork\n[branch "main"]\npushRemote = mine'
    copy = copy_of("git", text, scratch)
    assert 'pushdefault = "fork"' in copy and 'pushremote = "mine"' in copy


def test_jjs_files_and_scopes_keep_their_conditions(scratch):
    scoped = '[[--scope]]\n--when.repositories = ["~/work"]\nuser.email = "a@work"\nx.token = "t"'
    files = (
        write(scratch / "a", f'user.email = "a@home"\n{scoped}'),
        write(scratch / "b", "git.a=1\n--when.commands=[]"),
    )
    made = Filter(data.load("builtin/tool_settings")["jj"], "", file_status)
    made.copy([*map(str, files)])
    work = {"--when": {"repositories": ["~/work"]}, "user": {"email": "a@work"}}
    assert tomllib.loads(made.copies["/config.toml"]) == {
        "--scope": [
            {"user": {"email": "a@home"}, "--scope": [work]},
            {"git": {"a": 1}, "--when": {"commands": []}},
        ]
    }


def test_toml_keeps_its_types_and_order(scratch):
    text = (
        'offline = true\n[[index]]\nurl = "https://a"\n[[index]]\nurl = "https://b"\ndefault = true'
    )
    assert tomllib.loads(copy_of("uv", text.encode(), scratch)) == tomllib.loads(text)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("https://ann:p@ss/word@r.example/a", "https://r.example/a"),
        ("https://ann:pass/@r.example/a", "https://r.example/a"),
        ("https://r.example/a?key=x#y", "https://r.example/a"),
        ("https://r.example/@corp/a", "https://r.example/@corp/a"),
        (f"https://r.example/{TOKEN}/simple", "https://r.example/removed/simple"),
        (f"https://r.example/org/{GUID}/_packaging/{GUID}/npm/",) * 2,
        ("https://r.example/artifactory/api/npm/platformEngineering2024/",) * 2,
        (f"https://r.example/repository/npm/{TOKEN}", "https://r.example/repository/npm/removed"),
        (f"https://r.example/F/a/auth/{GUID}/npm/", "https://r.example/F/a/auth/removed/npm/"),
        ("https://npm.fury.io/short/me/", "https://npm.fury.io/removed/me/"),
        ("sparse+https://u:p@r.example/", "sparse+https://r.example/"),
        ("ssh://git@r.example/", "ssh://git@r.example/"),
        ("git@r.example:", "git@r.example:"),
        ("-Xmx2g -Dfile.encoding=UTF-8", "-Xmx2g -Dfile.encoding=UTF-8"),
        ("-Xmx2g -Dhttp.proxyPassword=x", None),
        ("publish --token x", None),
        ("ann:pass@r.example", None),
        (TOKEN, None),
    ],
)
def test_values(value, expected):
    assert cleaned(value) == expected


def test_the_secrets_in_start_up_files_are_named(home):
    write(
        home / ".bashrc",
        f"export GH_TOKEN='x' EDITOR=vi\r\n# export OLD={TOKEN}\nDB=postgres://a:b@c/d\n"
        'PATH=$PATH:~/bin\nAPI_KEY="$(pass show api)"\nKEYTIMEOUT=1\n',
    )
    write(home / ".bashrc.d/work", "MY_PASSWORD=x")
    write(home / ".config/fish/config.fish", "set -gx NPM_TOKEN x\nset -g fish_greeting hi")
    assert secret_variables("/bin/bash") == ["GH_TOKEN", "OLD", "DB", "MY_PASSWORD"]
    assert secret_variables("fish") == ["NPM_TOKEN"]
