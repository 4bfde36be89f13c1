#!/bin/sh
# Runs the named benchmarks, or all of them, on an installed wheel and beside the peers.
set -eu
cd "$(dirname "$0")/.."
folder=$(pwd -P)/build/bench
[ $# -gt 0 ] || set -- launch scale undo proxy credentials blocked guard hook pane feed panel activity presets_tab studio

sh scripts/setup.sh bench-tools
# An editable install makes Python start more slowly, which would flatter every ratio.
.venv/bin/uv venv --quiet --allow-existing --python .venv/bin/python "$folder/venv"
rm -rf build/lib
.venv/bin/uv pip install --quiet --compile-bytecode --python "$folder/venv" \
    --constraint requirements.lock --reinstall-package enclave-tui . nono-py==0.16.0

if command -v npm >/dev/null 2>&1 && [ "$(node -p 'parseInt(process.versions.node)')" -ge 22 ]; then
    npm install --silent --prefix "$folder" @anthropic-ai/sandbox-runtime@0.0.84 @openai/codex@0.177.4
    PATH=$folder/node_modules/.bin:$PATH
else
    echo "There is no npm with Node 22, so sandbox-runtime and Codex are left out." >&2
fi
for name in "$@"; do
    printf '\n== %s\n' "$name"
    "$folder/venv/bin/python" "benchmarks/$name.py"
done
