"""Converts the settings of claude-sandbox."""

from enclave_tui.integrations.conversion import Conversion


def convert(source: Conversion) -> None:
    if (profile := source.take("sandbox.profile")) not in (None, ""):
        source.set("sandbox.profile", "sandbox_profile", profile)
    # Both use RE2, so the list carries over whole or not at all.
    if patterns := tuple(source.texts("unboxexec.allowed_commands") or ()):
        source.set("unboxexec.allowed_commands", "unboxexec_allowed_commands", patterns)
    for pattern in patterns:
        if not pattern.startswith(("^", ".*", r"\A")):
            source.remark(f"the pattern {pattern[:200]} now matches only from a command's start.")
    if source.take("sandbox.workdir"):
        source.leave("sandbox.workdir", "The workspace is the folder that you start in.")
    if source.take("sandbox.claude_bin"):
        source.leave("sandbox.claude_bin", "Give the program's path to `enclave run`.")
