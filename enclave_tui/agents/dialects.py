"""The events that we subscribe to in each agent. `enclave hook` imports this, so it is only data.

Each event has a role, which `hook_parts.hooks` turns into a command and `hook_client` acts on, and
a matcher for the tools or causes that it is wanted for. The roles "working", "idle" and "waiting"
give a pane its status. Codex and Gemini CLI tell all three in their titles instead.
"""

EVENTS: dict[str, dict[str, tuple[str, str]]] = {
    "claude": {
        "SessionStart": ("start", "*"),
        "PreToolUse": ("review", "Bash|PowerShell|Monitor"),
        # The last two fetch the output of a background command.
        "PostToolUse": ("report", "Bash|PowerShell|Monitor|BashOutput|TaskOutput"),
        "PostToolUseFailure": ("report", "*"),
        # Its title tells when it works, but is the same at a question and at a turn's end.
        "PermissionRequest": ("waiting", "*"),
        "Stop": ("idle", "*"),
    },
    # Our plugin sends these, in the shape of Claude Code's.
    "opencode": {
        "SessionStart": ("start", ""),
        "PreToolUse": ("review", ""),
        "PostToolUse": ("report", ""),
        "PostToolUseFailure": ("report", ""),
        "UserPromptSubmit": ("working", ""),
        "PermissionRequest": ("waiting", ""),
        "Stop": ("idle", ""),
    },
    "codex": {
        "SessionStart": ("start", "*"),
        "PreToolUse": ("review", "Bash"),
        "PostToolUse": ("report", "Bash|apply_patch"),
    },
    "gemini": {
        "SessionStart": ("start", "*"),
        "BeforeTool": ("review", "^run_shell_command$"),
        "AfterTool": ("report", "^(run_shell_command|read_background_output)$"),
    },
    # With these names, Copilot sends its events in the shape of Claude Code's.
    "copilot": {
        "SessionStart": ("start", ""),
        "PreToolUse": ("review", "bash|powershell"),
        "PostToolUse": ("report", "bash|powershell|read_bash"),
        "PostToolUseFailure": ("report", ""),
        "UserPromptSubmit": ("working", ""),
        "Notification": ("waiting", "permission_prompt|elicitation_dialog"),
        "Stop": ("idle", ""),
    },
}
