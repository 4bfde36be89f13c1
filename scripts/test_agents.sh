#!/bin/sh
# Runs the real Claude Code, OpenCode and Codex. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."

CLAUDE=2.1.358
OPENCODE=1.19.5
CODEX=0.177.4
folder="$PWD/build/agents/claude-$CLAUDE-opencode-$OPENCODE-codex-$CODEX"

if [ ! -e "$folder/installed" ]; then
    if ! command -v npm >/dev/null; then
        echo "The agents come from npm, which isn't on PATH. Install Node.js." >&2
        exit 1
    fi
    npm install --global --prefix "$folder" --no-audit --no-fund \
        "@anthropic-ai/claude-code@$CLAUDE" "opencode-ai@$OPENCODE" "@openai/codex@$CODEX"
    touch "$folder/installed"
fi
ENCLAVE_AGENTS="$folder" exec .venv/bin/pytest -q tests/real_agents "$@"
