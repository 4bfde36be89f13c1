#!/bin/sh
# Runs the real Claude Code, OpenCode, Codex, Gemini CLI and Copilot. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."

CLAUDE=2.1.358
OPENCODE=1.19.5
CODEX=0.177.4
GEMINI=0.72.0
COPILOT=1.0.102
folder="$PWD/build/agents/claude-$CLAUDE-opencode-$OPENCODE-codex-$CODEX-$GEMINI-$COPILOT"

if [ ! -e "$folder/installed" ]; then
    if ! command -v npm >/dev/null; then
        echo "The agents come from npm, which isn't on PATH. Install Node.js." >&2
        exit 1
    fi
    npm install --global --prefix "$folder" --no-audit --no-fund \
        "@anthropic-ai/claude-code@$CLAUDE" "opencode-ai@$OPENCODE" "@openai/codex@$CODEX" \
        "@google/gemini-cli@$GEMINI" "@github/copilot@$COPILOT"
    touch "$folder/installed"
fi
ENCLAVE_AGENTS="$folder" exec .venv/bin/pytest -q tests/real_agents "$@"
