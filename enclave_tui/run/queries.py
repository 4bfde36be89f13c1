"""What `enclave` commands inside a sandbox ask their run, besides running things."""

import os
from typing import Any

from enclave_tui.base.paths import resolve
from enclave_tui.protocol.in_force import described
from enclave_tui.protocol.wire import BadRequest, check_path_length, check_strings
from enclave_tui.run.services import Services


async def answer_query(services: Services, message: dict[str, Any]) -> dict[str, Any]:
    match message:
        case {"query": "policy"}:
            return {"policy": described(services.run.policy)}
        case {"query": "run", "argv": [str(name), *_] as argv, "dir": str(folder)} if name:
            check_strings([*argv, folder])
            return {"verdict": _explain_command(services, argv, folder)}
        case {"query": str(name)} if "." in name:
            return await services.named(name.partition(".")[0]).query(message)
    raise BadRequest("there is no such query.")


def _explain_command(
    services: Services, argv: list[str], folder: str
) -> tuple[str, str, int | None]:
    from enclave_tui.explain.why import ask_command

    policy = services.run.policy
    check_path_length(folder + argv[0])
    folder = os.path.join(policy.workspace, folder)
    for path in (folder, os.path.join(folder, argv[0])) if "/" in argv[0] else (folder,):
        real, links = resolve(path)
        # Asking leaves no trace in the log, so the answer must not tell what is there.
        if not all(policy.reads.deciding(place).allow for place in (real, *links)):
            return "unknown", "its program or folder is out of sight; ask outside the run", None
    return ask_command(policy, services.queue.grants(), argv, folder)
