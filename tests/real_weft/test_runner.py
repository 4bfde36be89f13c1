"""The runner under the real Weft and the real sandbox. `make test-weft` installs Weft."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import Queue

import pytest
from support import PATIENCE, enclave, linux_only, processes_with, wait_for, write

pytest.importorskip("weft.ext")

from weft._runner_plugins import get_runner_plugin
from weft.core.tasks.runner import TaskRunner
from weft.liveness.registry import runtime_liveness_from_registered_probe

WEFT = str(Path(sys.executable).with_name("weft"))
ONLY_OUT = """(version 1) (allow default) (deny file-write*)
(allow file-write* (subpath (string-append (param "WORKDIR") "/out")))"""


def runner(script, name="enclave", options=None, **more):
    task = dict.fromkeys(("tid", "function_target", "agent", "kwargs", "env", "working_dir"))
    task |= dict.fromkeys(("timeout", "limits", "monitor_class", "monitor_interval"))
    task |= {"target_type": "command", "process_target": "sh", "args": ["-c", script, "sh"]}
    return TaskRunner(runner_name=name, runner_options=options, **task | more)


def run(script, work=None, **more):
    return runner(script, **more).run(work)


def spec(script, options=None, **more):
    inner = {"type": "command", "process_target": "sh", "args": ["-c", script]}
    inner["runner"] = {"name": "enclave", "options": options or {}}
    return {"name": "task", "spec": inner | more, "metadata": {}}


def test_input_arguments_output_and_status():
    outcome = run('cat; echo " $1"; echo oops >&2', {"stdin": "é", "args": ["--flag x"]})
    assert (outcome.status, outcome.value, outcome.stderr) == ("ok", "é --flag x", "oops\n")
    failed = run("echo broken >&2; exit 3")
    assert (failed.status, failed.returncode) == ("error", 3) and "broken" in failed.error


def test_the_boundary_holds_where_the_host_runner_has_none(home, workspace):
    write(home / ".ssh/id_ed25519", "made-up-secret")
    script = "cat ~/.ssh/id_ed25519; touch ~/outside; touch inside"
    assert "made-up-secret" not in run(script).stdout
    assert (workspace / "inside").exists() and not (home / "outside").exists()
    assert "made-up-secret" in run(script, name="host").value
    assert (home / "outside").exists()


def test_no_preset_or_file_turns_the_sandbox_off(home):
    write(home / ".config/enclave/config.toml", 'preset = "free"')
    assert run("touch ~/outside").status == "error"
    assert run("touch ~/outside", options={"preset": "free"}).status == "error"
    assert not (home / "outside").exists()


def test_variables_come_from_the_baseline_then_passthrough_then_the_spec(monkeypatch):
    for name in ("KEPT_OUT", "PASSED", "BOTH"):
        monkeypatch.setenv(name, "host")
    monkeypatch.setenv("ENCLAVE_SETTINGS", 'env.set = { INHERITED = "yes", BOTH = "no" }')
    odd = "a \"b\" 'c'\n\\d é"
    outcome = run(
        'printf %s "[$KEPT_OUT] $PASSED $BOTH $USER $LANG $INHERITED $ODD"',
        options={"env_passthrough": ["PASSED", "BOTH", "HOME", "UNSET"]},
        env={"BOTH": "spec", "LANG": "C", "ODD": odd},
    )
    assert outcome.stdout == f"[] host spec ann C yes {odd}"


def test_a_profile_replaces_the_write_rules(workspace):
    write(workspace / "task.sb", ONLY_OUT)
    (workspace / "out").mkdir()
    run("touch out/a b", options={"profile": "task.sb"})
    assert (workspace / "out/a").exists() and not (workspace / "b").exists()
    assert run("touch b").ok


def test_settings_and_the_working_folder(home):
    other, notes = home / "src/other", home / "notes"
    other.mkdir()
    options = {"settings": {"filesystem.allow_write": [str(notes)], "network.mode": "none"}}
    outcome = run("pwd; touch ~/notes/a", options=options, working_dir=str(other))
    assert (outcome.value, (notes / "a").exists()) == (str(other), True)


@linux_only
def test_sandbox_binary_chooses_bubblewrap(scratch):
    script = f'#!/bin/sh\necho used >> {scratch}/used\nexec {shutil.which("bwrap")} "$@"\n'
    wrapper = write(scratch / "tools/bwrap", script, 0o755)
    assert run("true", options={"sandbox_binary": "/usr/bin/sandbox-exec"}).ok
    assert not (scratch / "used").exists()
    assert run("true", options={"sandbox_binary": str(wrapper)}).ok
    assert (scratch / "used").exists()
    assert "is not a program" in run("true", options={"sandbox_binary": "/no/bwrap"}).error


@pytest.mark.parametrize("profile", [None, "(version 1) (allow default)"])
@pytest.mark.parametrize("folder", [".weft", "nested/.weft", "../.weft"])
def test_a_task_can_neither_read_nor_fill_wefts_queue(workspace, folder, profile):
    database = write(workspace / folder / "broker.db", "queued")
    options = {"profile": str(write(workspace / "open.sb", profile))} if profile else {}
    script = f"cat {folder}/broker.db; echo task >> {folder}/broker.db; mv {folder} x; echo ran"
    assert run(script, options=options).value == "ran"
    assert database.read_text() == "queued"


def test_a_database_elsewhere_is_guarded_too(workspace, monkeypatch):
    database = write(workspace / "queue.db", "queued")
    assert run("cat queue.db").value == "queued"
    monkeypatch.setenv("WEFT_DEFAULT_DB_NAME", "queue.db")
    assert run("cat queue.db; echo task >> queue.db; echo ran").value == "ran"
    assert database.read_text() == "queued"


def test_a_stored_bundle_can_be_read_but_not_changed(workspace):
    data = write(workspace / ".weft/tasks/report/data", "rows")
    outcome = run(f"cat {data}; echo more >> {data}", bundle_root=str(data.parent))
    assert (outcome.stdout, data.read_text()) == ("rows", "rows")


def test_untrusted_settings_stop_the_task(workspace):
    write(workspace / "enclave.toml", 'filesystem.allow_write = ["~/notes"]')
    refused = run("touch ran")
    assert refused.returncode == 125 and "enclave trust" in refused.error
    assert not (workspace / "ran").exists()
    enclave("trust", "--yes")
    assert run("touch ~/notes/a").ok


@pytest.mark.parametrize(
    ("task", "words"),
    [
        (spec("", {"profil": "x"}), "Did you mean profile"),
        (spec("", {"profile": " "}), "not blank"),
        (spec("", {"env_passthrough": "TOKEN"}), "must be a list"),
        (spec("", {"env_passthrough": ["A*"]}), "must be a list"),
        (spec("", {"env_passthrough": [""]}), "env_passthrough"),
        (spec("", {"sandbox_binary": "env"}), "sandbox-exec or bwrap"),
        (spec("", {"settings": {"network.mod": "none"}}), "Did you mean network.mode"),
        (spec("", {"settings": {"sandbox.enabled": False}}), "host runner"),
        (spec("", env={"ENCLAVE_SANDBOX": ""}), "spec.env"),
        (spec("", type="function"), "one-shot"),
        (spec("", interactive=True), "one-shot"),
        (spec("", persistent=True), "one-shot"),
    ],
)
def test_a_bad_spec_is_refused_with_its_cause(task, words):
    with pytest.raises(ValueError, match=words):
        get_runner_plugin("enclave").validate_taskspec(task)


def test_only_preflight_looks_at_this_machine(home):
    plugin = get_runner_plugin("enclave")
    plugin.validate_taskspec(spec("true"), preflight=True)
    for task, words in [
        (spec("", {"profile": "gone.sb"}), "missing or empty"),
        (spec("", {"preset": "isolate"}), "isolated"),
        (spec("", working_dir=str(home)), "can't be a workspace"),
        (spec("", working_dir="/no/such"), "not a folder"),
        (spec("", env={"BIG": "x" * 200_000}), "120 KiB"),
    ]:
        plugin.validate_taskspec(task)
        with pytest.raises(ValueError, match=words):
            plugin.validate_taskspec(task, preflight=True)


@linux_only
def test_preflight_tries_the_tasks_own_bubblewrap(scratch):
    broken = write(scratch / "tools/bwrap", "#!/bin/sh\necho out of order >&2; exit 1", 0o755)
    task = spec("true", {"sandbox_binary": str(broken)})
    with pytest.raises(ValueError, match="out of order"):
        get_runner_plugin("enclave").validate_taskspec(task, preflight=True)


@pytest.mark.parametrize("ending", ["stop", "kill", "cancel", "timeout"])
def test_an_ended_task_leaves_nothing(ending, workspace):
    marker, handles, chunks, cancelled = f"600.{os.getpid()}", Queue(), Queue(), []
    task = runner(
        f"trap '' TERM; sleep {marker} & echo up; wait",
        timeout=3 if ending == "timeout" else None,
        env={"TOKEN": "made-up-token"},
    )
    plugin = get_runner_plugin("enclave")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(
            task.run_with_hooks,
            None,
            cancel_requested=lambda: bool(cancelled),
            on_runtime_handle_started=handles.put,
            on_stdout_chunk=lambda text, _: chunks.put(text),
        )
        handle = handles.get(timeout=PATIENCE)
        if ending != "timeout":
            assert chunks.get(timeout=PATIENCE) == "up\n"
            assert plugin.describe(handle).state == "running"
            assert runtime_liveness_from_registered_probe(handle) == "live"
            assert not processes_with("TOKEN = ") and not processes_with("TOKEN=made-up-token")
            cancelled.append(True) if ending == "cancel" else getattr(plugin, ending)(handle)
        status = running.result(PATIENCE).status
    assert status == {"cancel": "cancelled", "timeout": "timeout"}.get(ending, "error")
    wait_for(lambda: not processes_with(marker))
    assert plugin.describe(handle).state == "missing" and not plugin.kill(handle)


def test_wefts_own_command_line_runs_a_spec(workspace, home):
    def weft(*words):
        return subprocess.run([WEFT, *words], capture_output=True, text=True, timeout=90, input="")

    script = "cat .weft/broker.db >/dev/null 2>&1 || echo hidden $ENCLAVE_SANDBOX $A"
    write(workspace / "task.json", json.dumps(spec(script, env={"A": "b"})))
    assert weft("init").returncode == 0
    try:
        checked = weft("spec", "validate", "--type", "task", "--preflight", "task.json")
        assert checked.returncode == 0, checked.stdout + checked.stderr
        result = weft("run", "--spec", "task.json")
        assert (result.returncode, result.stdout.strip()) == (0, "hidden 1 b"), result.stderr
    finally:
        weft("manager", "stop")
