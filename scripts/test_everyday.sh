#!/bin/sh
# Runs everyday tools in a sandbox and on the host, with only loopback. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."

JJ=0.40.0
PNPM=10.34.11
HUSKY_VERSION=9.1.7
LEFTHOOK_VERSION=2.3.3
folder="$PWD/build/everyday/jj-$JJ-pnpm-$PNPM-husky-$HUSKY_VERSION-lefthook-$LEFTHOOK_VERSION"

if [ "$(uname -s)" != Linux ]; then
    echo "These tests need a network namespace, which only Linux has." >&2
    exit 1
fi
if [ ! -e "$folder/installed" ]; then
    sh scripts/setup.sh everyday-tools
    if ! command -v micromamba >/dev/null; then
        echo "Rust and jj come from conda-forge, and micromamba isn't on PATH. Install it." >&2
        exit 1
    fi
    micromamba create --yes --quiet --prefix "$folder/conda" --override-channels -c conda-forge \
        "jujutsu=$JJ" rust
    # lefthook's install script would put its hooks in this repository.
    npm install --global --prefix "$folder/npm" --no-audit --no-fund --ignore-scripts "pnpm@$PNPM" \
        "husky@$HUSKY_VERSION" "lefthook@$LEFTHOOK_VERSION"
    .venv/bin/python -m venv --clear "$folder/python"
    "$folder/python/bin/pip" install --quiet --disable-pip-version-check pre-commit
    touch "$folder/installed"
fi
export ENCLAVE_EVERYDAY="$folder"
set -- bwrap --unshare-net --dev-bind / / \
    .venv/bin/pytest -q -p no:cacheprovider tests/everyday "$@"
# Chromium refuses to run as root.
[ "$(id -u)" != 0 ] || set -- sh scripts/as_ordinary_user.sh "$@"
exec "$@"
