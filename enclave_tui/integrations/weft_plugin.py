"""Weft's `enclave` runner: each one-shot command task is one `enclave run`."""

import os
import subprocess
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from weft._constants import load_config
from weft.core.runners.subprocess_runner import prepare_command_invocation, run_monitored_subprocess
from weft.ext import RunnerCapabilities, RunnerHandle, RunnerOutcome, RunnerRuntimeDescription
from weft.helpers import (
    handle_has_live_host_process,
    process_create_time,
    terminate_verified_process_tree,
)
from weft.liveness.registry import register_runtime_liveness_probe

from enclave_tui.base.errors import OWN_FAILURE, EnclaveError
from enclave_tui.integrations.weft_options import Launch, WeftFiles, plan_launch, task_settings
from enclave_tui.sandbox.availability import backend_name
from enclave_tui.sandbox.prepare import isolated_python

NAME = "enclave"
_ONE_SHOT = "The enclave runner takes only one-shot command tasks"
_GRACE_SECONDS = 0.5


class EnclavePlugin:
    name = NAME
    capabilities = RunnerCapabilities(
        supported_types=("command",),
        supports_interactive=False,
        supports_persistent=False,
        supports_agent_sessions=False,
    )

    def __init__(self) -> None:
        register_runtime_liveness_probe(
            NAME, lambda handle, _: "live" if handle_has_live_host_process(handle) else "stale"
        )

    def check_version(self) -> None:
        """Checks nothing, because the `weft` extra pins the version."""

    def validate_taskspec(
        self,
        taskspec_payload: Mapping[str, Any],
        *,
        bundle_root: str | None = None,
        preflight: bool = False,
    ) -> None:
        spec = taskspec_payload["spec"]
        if spec.get("type") != "command" or spec.get("interactive") or spec.get("persistent"):
            raise ValueError(f"{_ONE_SHOT}: not functions, agents, interactive or persistent ones.")
        options, env = spec["runner"].get("options") or {}, spec.get("env") or {}
        try:
            task_settings(options, env)
            if preflight:
                _try(_plan(options, env, spec.get("working_dir"), bundle_root))
        except EnclaveError as error:
            # Weft shows a ValueError as a fault of the spec.
            raise ValueError(str(error)) from None

    def create_runner(self, **task: Any) -> "EnclaveRunner":
        return EnclaveRunner(task)

    def stop(self, handle: RunnerHandle, *, timeout: float = 2.0) -> bool:
        return _end(handle, kill=False, timeout=timeout)

    def kill(self, handle: RunnerHandle, *, timeout: float = 2.0) -> bool:
        return _end(handle, kill=True, timeout=timeout)

    def describe(self, handle: RunnerHandle) -> RunnerRuntimeDescription:
        state = "running" if handle_has_live_host_process(handle) else "missing"
        return RunnerRuntimeDescription(NAME, handle.id, state, dict(handle.metadata))


class EnclaveRunner:
    def __init__(self, task: Mapping[str, Any]) -> None:
        self._task = task

    def run(self, work_item: Any) -> RunnerOutcome:
        return self.run_with_hooks(work_item)

    def run_with_hooks(
        self,
        work_item: Any,
        *,
        cancel_requested: Callable[[], bool] | None = None,
        on_worker_started: Callable[[int | None], None] | None = None,
        on_runtime_handle_started: Callable[[RunnerHandle], None] | None = None,
        on_stdout_chunk: Callable[[str, bool], None] | None = None,
        on_stderr_chunk: Callable[[str, bool], None] | None = None,
    ) -> RunnerOutcome:
        task = self._task
        command, stdin = prepare_command_invocation(
            task["process_target"], work_item, args=task["args"]
        )
        try:
            options, env = task["runner_options"] or {}, task["env"] or {}
            launch = _plan(options, env, task["working_dir"], task["bundle_root"])
            process = _start(launch, command, has_input=stdin is not None)
        except (EnclaveError, OSError) as error:
            return RunnerOutcome("error", None, f"enclave: {error}", None, None, None, 0)
        handle = _handle_of(process.pid, launch.selection.workspace)

        def end(*, kill: bool) -> None:
            _end(handle, kill=kill, timeout=_GRACE_SECONDS)

        return run_monitored_subprocess(
            process=process,
            stdin_data=stdin,
            timeout=task["timeout"],
            limits=task["limits"],
            monitor_class=task["monitor_class"],
            monitor_interval=task["monitor_interval"] or 1.0,
            monitor=None,
            runtime_handle=handle,
            cancel_requested=cancel_requested,
            on_worker_started=on_worker_started,
            on_runtime_handle_started=on_runtime_handle_started,
            on_stdout_chunk=on_stdout_chunk,
            on_stderr_chunk=on_stderr_chunk,
            stop_runtime=lambda: end(kill=False),
            kill_runtime=lambda: end(kill=True),
        )

    def start_session(self, **_: object) -> NoReturn:
        raise ValueError(f"{_ONE_SHOT}.")

    start_agent_session = start_session


def _plan(
    options: Mapping[str, Any], env: Mapping[str, str], folder: str | None, bundle: str | None
) -> Launch:
    config = load_config()
    database = os.path.join(config["DEFAULT_DB_LOCATION"], config["DEFAULT_DB_NAME"])
    return plan_launch(options, env, folder, bundle, WeftFiles(config["DIRECTORY_NAME"], database))


def _start(launch: Launch, command: list[str], *, has_input: bool) -> "subprocess.Popen[str]":
    return subprocess.Popen(
        [*isolated_python("enclave_tui.cli"), "run", *launch.selection.flags(), "--", *command],
        stdin=subprocess.PIPE if has_input else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        cwd=launch.selection.workspace,
        env=launch.environment,
        # A task has no business with the terminal that Weft was started from.
        start_new_session=True,
    )


def _try(launch: Launch) -> None:
    """Launches the task with an idle command, so that a preflight can't disagree with a run."""
    process = _start(launch, ["true"], has_input=False)
    _, complaint = process.communicate()
    if process.returncode == OWN_FAILURE:
        raise EnclaveError(complaint.strip())


def _handle_of(pid: int, workspace: str) -> RunnerHandle:
    identity = {"pid": pid, "create_time": process_create_time(pid)}
    return RunnerHandle(
        runner=NAME,
        kind="sandboxed-process",
        id=str(pid),
        control={"authority": "runner"},
        observations={"host_pids": [pid], "host_processes": [identity]},
        metadata={"backend": backend_name(True), "workspace": workspace},
    )


def _end(handle: RunnerHandle, *, kill: bool, timeout: float) -> bool:
    ended = [
        terminate_verified_process_tree(pid, started, kill=kill, timeout=timeout)
        for pid, started in handle.scoped_host_processes()
    ]
    return any(ended)
