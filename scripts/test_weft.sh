#!/bin/sh
# Tests the Weft runner against the real package, which needs Python 3.12 or later.
# PYTHON names that interpreter; without it, uv finds or fetches one.
set -eu
cd "$(dirname "$0")/.."

# Not in /tmp, which a sandbox has a private copy of.
folder=$(mktemp -d /var/tmp/enclave-weft.XXXXXX)
trap 'rm -rf "$folder"' EXIT

if [ -z "${PYTHON:-}" ] && command -v pyenv >/dev/null 2>&1; then
    # Its shims hide every version but the chosen one.
    PATH="$PATH:$(printf '%s:' "$(pyenv root)"/versions/3.1[2-9]*/bin)"
fi
.venv/bin/uv venv --quiet --no-project --seed --python "${PYTHON:->=3.12}" "$folder"
"$folder/bin/pip" install --quiet --disable-pip-version-check \
    --editable '.[weft]' hypothesis pytest pytest-asyncio pytest-timeout
# Otherwise the tests would skip, and pass.
"$folder/bin/python" -c 'import weft'
"$folder/bin/pytest" -q -p no:cacheprovider tests/real_weft "$@"
