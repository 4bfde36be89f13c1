"""Converts the settings of Clarvis, in their older and newer keys."""

from enclave_tui.base import data
from enclave_tui.integrations.conversion import Conversion


def convert(source: Conversion) -> None:
    for key in ("sandbox.enabled", "sandbox.availability", "guard.mode"):
        source.same_choice(key, key)
    workspace = {"workspace-write": "read-write", "workspace-read-only": "read-only"}
    source.choice("sandbox.filesystem", "sandbox.workspace", workspace)
    source.choice("sandbox.network", "network.mode", {"host": "open", "none": "none"})
    # There, a * is part of a name. Here it would match other variables.
    names = source.texts("sandbox.pass_env") or []
    source.add("sandbox.pass_env", "env.pass", [name for name in names if "*" not in name])
    for name in (name for name in names if "*" in name):
        source.leave(f"{name[:200]} in sandbox.pass_env", "It is not a variable's name.")
    _toolchains(source)
    for key in ("guard.allowed_commands", "guard.denied_commands"):
        source.carry(key, key)

    # The types name Clarvis's mechanisms, and we have one of each.
    source.take("sandbox.type")
    source.take("guard.type")
    if source.has("sandbox") and source.values.get("sandbox.enabled", True):
        source.values["filesystem.home"] = "hidden"
        if "network.mode" not in source.values:
            source.remark("sandbox.network is missing, so our allow-list of domains applies.")
    _isolation(source)
    source.choice("approval_mode", "guard.mode", {"manual": "on", "auto": "auto"})
    if any(map(source.has, ("guard", "isolation", "approval_mode"))):
        source.values.setdefault("guard.mode", "on")
    else:
        source.remark("with no guard block, Clarvis reviews commands. We don't.", looser=True)
    if source.values.get("guard.mode") == "auto":
        source.remark(
            "until your user config has a [judge], you are asked instead. A policy in "
            ".clarvis/guard-judge.md goes in .enclave/guard-judge.md."
        )


def _isolation(source: Conversion) -> None:
    """Converts the block that replaces `sandbox` in newer releases."""
    if not source.has("isolation") and (source.has("sandbox") or not source.has("approval_mode")):
        return
    source.values |= {"sandbox.enabled": True, "network.mode": "none"}
    source.choice("isolation.mode", "sandbox.enabled", {"sandbox": True, "host": False})
    source.same_choice("isolation.workspace", "sandbox.workspace")
    source.choice("isolation.network", "network.mode", {"enabled": "open", "disabled": "none"})
    source.carry("isolation.additional_write_roots", "filesystem.allow_write")
    if not source.values["sandbox.enabled"]:
        # Clarvis keeps these for its sandbox, and ignores them on the host.
        for key in ("network.mode", "sandbox.workspace", "filesystem.home"):
            source.values.pop(key, None)
    elif source.values["network.mode"] == "none":
        source.remark(
            'the agent is in the sandbox too, so a remote model needs network.mode = "allowlist".'
        )


def _toolchains(source: Conversion) -> None:
    block = "sandbox.toolchains"
    source.same_choice(f"{block}.mode", "toolchains.mode")
    include, exclude = source.texts(f"{block}.include"), set(source.texts(f"{block}.exclude") or ())
    if include is None and exclude and source.values.get("toolchains.mode") != "manual":
        include = list(data.load("builtin/toolchains")["toolchains"])
    if include is not None:
        kept = [name for name in include if name not in exclude]
        source.add(f"{block}.include", "toolchains.include", kept)
        # An empty list would mean all of them.
        if "toolchains.include" not in source.values:
            source.values["toolchains.mode"] = "manual"

    excluded = set(source.texts(f"{block}.excluded_paths") or ())
    paths = [path for path in source.texts(f"{block}.extra_paths") or () if path not in excluded]
    source.add(f"{block}.extra_paths", "toolchains.extra_paths", paths)
    if excluded:
        why = "Its paths are left out here, but another scope may still add them."
        source.leave(f"{block}.excluded_paths", why)
