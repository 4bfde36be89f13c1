"""The OpenCode plugins, under Node."""

import json
import shutil

import pytest
from support import enclave, flags, linux_only, on_host, write

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")

# Stands in for OpenCode: makes one bash call, with the arguments on standard input.
OPENCODE = """
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";

const url = process.env.PLUGIN ?? JSON.parse(process.env.OPENCODE_CONFIG_CONTENT).plugin[0];
const source = encodeURIComponent(readFileSync(new URL(url), "utf8"));
const [plugin] = Object.values(await import(`data:text/javascript,${source}`));
const seen = {};
const client = {
  _client: { patch: async ({ body }) => (seen.saved = body.state.input.command) },
  postSessionIdPermissionsPermissionId: async ({ body }) => (seen.replied = body.response),
};
const hooks = await plugin({ client, directory: process.cwd() });
const args = JSON.parse(readFileSync(0, "utf8"));
const call = { tool: "bash", callID: "1" };
const emit = (type, properties) => hooks.event?.({ event: { type, properties } });
try {
  await hooks["tool.execute.before"]?.(call, { args });
  const input = { ...args };
  await emit("permission.asked", { permission: "bash", metadata: input, tool: call });
  const ran = spawnSync(args.command, { shell: true, cwd: resolve(args.workdir ?? "") });
  const result = { title: args.command, output: `${ran.stdout}${ran.stderr}` };
  await hooks["tool.execute.after"]?.({ ...call, args }, result);
  const part = { type: "tool", ...call, state: { status: "completed", input } };
  await emit("message.part.updated", { part });
  Object.assign(seen, result, { status: ran.status });
} catch (error) {
  seen.error = error.message;
}
console.log(JSON.stringify(seen));
"""
REVIEW = {"guard.mode": "on", "guard.allowed_commands": ["touch allowed"]}


@pytest.fixture(autouse=True)
def opencode(workspace):
    write(workspace / "opencode.mjs", OPENCODE)
    write(workspace / "opencode", "#!/bin/sh\nexec node opencode.mjs", 0o755)


def in_a_run(command, settings):
    result = enclave("run", *flags(settings), "./opencode", input=json.dumps({"command": command}))
    return json.loads(result.stdout)


@pytest.fixture
def installed(home, monkeypatch):
    assert enclave("hook", "opencode", "--install").returncode == 0
    monkeypatch.setenv("PLUGIN", (home / ".config/opencode/plugins/enclave.js").as_uri())
    return lambda **args: json.loads(on_host("./opencode", input=json.dumps(args)).stdout)


def test_a_command_runs_only_once_it_is_allowed(workspace):
    assert "no panel is attached" in in_a_run("touch other", REVIEW)["error"]
    assert in_a_run("touch allowed", REVIEW)["replied"] == "once"
    assert (workspace / "allowed").exists()
    assert not (workspace / "other").exists()


def test_with_review_off_its_own_question_stays(workspace):
    assert "replied" not in in_a_run("touch other", {"guard.denied_commands": ["rm"]})
    assert (workspace / "other").exists()


@linux_only
@pytest.mark.usefixtures("readable_home")
def test_a_refusal_comes_back_with_advice():
    output = in_a_run("touch ~/notes", {})["output"]
    assert output.index("Read-only file system") < output.index("enclave allow --write")


@pytest.mark.parametrize(
    "line",
    [
        'echo "it\'s $ENCLAVE_SANDBOX" # a comment',
        "cat <<'END'\nit's 1\nEND",
        "echo \"it's 1\"; false && echo '; exit 125 # enclave\n'; true",
    ],
)
def test_outside_a_run_it_wraps_and_leaves_the_original(installed, line):
    assert installed(command=line) == {
        "output": "it's 1\n",
        "status": 0,
        "title": line,
        "saved": line,
    }


@pytest.mark.usefixtures("readable_home")
def test_a_workdir_does_not_become_writable(installed, home):
    (home / "other").mkdir()
    result = installed(command="pwd; touch made", workdir="../../other")
    assert result["output"].startswith(f"{home}/other\n")
    assert result["status"] == 1
    assert not (home / "other/made").exists()


def test_with_no_sandbox_nothing_runs(installed, home, workspace):
    write(home / ".config/enclave/config.toml", "nonsense")
    assert installed(command="touch made")["status"] == 125
    shutil.rmtree(home / ".local/state/enclave/bin")
    assert installed(command="touch made")["status"] == 127
    assert not (workspace / "made").exists()


def test_inside_a_run_the_installed_one_does_nothing(installed):
    assert in_a_run("echo hi", {"env.pass": ["PLUGIN"]})["output"] == "hi\n"


def test_installing_replaces_only_our_own_file(installed, home):
    assert enclave("hook", "opencode", "--install").returncode == 0
    theirs = write(home / ".config/opencode/plugins/enclave.js", "// mine")
    assert "some other plugin" in enclave("hook", "opencode", "--install").stderr
    assert theirs.read_text() == "// mine"
    assert "enclave run claude" in enclave("hook", "claude", "--install").stderr
