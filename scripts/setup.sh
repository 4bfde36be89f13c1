#!/bin/sh
# Brings a bare clone to the point where it runs. With `test-tools`, installs instead the
# programs that the tests drive; `everyday-tools` and `bench-tools` do so for those make targets.
set -eu
cd "$(dirname "$0")/.."

have() { command -v "$1" >/dev/null 2>&1; }

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; elif have sudo; then sudo "$@"; else
        echo "That needs root, and there is no sudo. As root, run: $*" >&2
        return 1
    fi
}

install_packages() {
    echo "Installing with the system's package manager: $*" >&2
    if have apt-get; then
        # One broken source fails the update, yet the packages may still be there.
        as_root apt-get update -qq || true
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@"
    elif have dnf; then as_root dnf install -y --refresh "$@"
    elif have pacman; then
        as_root pacman -S --noconfirm --needed "$@" || as_root pacman -Sy --noconfirm --needed "$@"
    elif have zypper; then as_root zypper --non-interactive install "$@"
    elif have brew; then brew install "$@"
    else
        echo "No package manager that this script knows. Install these yourself: $*" >&2
        return 1
    fi
}

find_python() {
    for name in ${PYTHON:-} python3 python3.14 python3.13 python3.12 python3.11; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    return 1
}

make_environment() {
    if ldd /bin/sh 2>&1 | grep -q musl; then
        echo "enclave-tui can't be installed on Alpine or with musl: pyghostty needs glibc." >&2
        exit 1
    fi
    if ! find_python >/dev/null; then
        if have brew; then install_packages python || true
        elif have python3; then install_packages python3.11 || true
        else install_packages python3 || true
        fi
    fi
    python=$(find_python) || {
        echo "enclave-tui needs Python 3.11 or later. Install it, or name it: make PYTHON=…" >&2
        exit 1
    }
    # Debian and Ubuntu ship venv's pip as a package of its own.
    "$python" -c 'import ensurepip' 2>/dev/null || install_packages "$(basename "$python")-venv"
    echo "Installing the versions in requirements.lock into .venv" >&2
    # One that works is kept, so that a failed download doesn't leave you with none.
    if ! grep -qF "$(pwd -P)/.venv" .venv/bin/pip 2>/dev/null || ! .venv/bin/pip -V >/dev/null; then
        "$python" -m venv --clear .venv
    fi
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --prefer-binary \
        -r requirements.lock
    .venv/bin/python -m pip install --quiet --disable-pip-version-check \
        --no-deps --no-build-isolation --editable .
}

if [ "${1:-}" = test-tools ]; then
    missing=
    for tool in curl fish gcc git jq less npm openssl perl tmux vim wget zsh; do
        have $tool || missing="$missing $tool"
    done
    if have apt-get || have dnf; then go=golang; else go=go; fi
    have go || missing="$missing $go"
    # The macOS lane compiles a small library, and Debian's gcc only recommends the headers.
    ! have apt-get || [ -e /usr/include/stdio.h ] || missing="$missing libc6-dev"
    have gpg || missing="$missing gnupg"
    if have pacman; then gh=github-cli; else gh=gh; fi
    have gh || missing="$missing $gh"
    if have apt-get || have dnf; then sshd=openssh-server; else sshd=openssh; fi
    have sshd || [ -x /usr/sbin/sshd ] || missing="$missing $sshd"
    have top || missing="$missing procps"
    have node || missing="$missing nodejs"
    [ "$(uname -s)" != Linux ] || have strace || missing="$missing strace"
    [ "$(uname -s)" != Linux ] || have lowntfs-3g || missing="$missing ntfs-3g"
    # shellcheck disable=SC2086
    [ -z "$missing" ] || install_packages $missing
    exit
fi

if [ "${1:-}" = everyday-tools ]; then
    missing=
    for tool in chromium gcc git git-lfs npm; do have $tool || missing="$missing $tool"; done
    have go || missing="$missing golang"
    # shellcheck disable=SC2086
    [ -z "$missing" ] || install_packages $missing
    exit
fi

if [ "${1:-}" = bench-tools ]; then
    missing=
    for tool in curl git socat tmux; do have $tool || missing="$missing $tool"; done
    # sandbox-runtime doesn't start without socat and ripgrep.
    have rg || missing="$missing ripgrep"
    [ "$(uname -s)" != Linux ] || have strace || missing="$missing strace"
    # shellcheck disable=SC2086
    [ -z "$missing" ] || install_packages $missing
    exit
fi

# The folder counts too: a virtual environment doesn't survive a move.
fingerprint=$( (pwd -P; cat pyproject.toml requirements.lock) | cksum)
if [ "$(cat .venv/fingerprint 2>/dev/null)" != "$fingerprint" ] || [ ! -x .venv/bin/python ]; then
    make_environment
    echo "$fingerprint" > .venv/fingerprint
fi
# A sandbox sees our code read-only, so it could never cache the bytecode itself.
.venv/bin/python -m compileall -q enclave_tui presets widgets

if [ "$(uname -s)" = Linux ] && ! have bwrap; then
    install_packages bubblewrap || echo "Going on without bubblewrap: nothing can be sandboxed." >&2
fi
