"""Credentials on a Mac."""

# ruff: noqa: F401
from credential_support import configure, site
from services.credentials.test_asking import test_a_write_asks_and_its_grant_covers_only_its_like
from services.credentials.test_clients import (
    test_an_agents_key_is_the_same_placeholder_in_every_run,
)
from services.credentials.test_swapping import (
    test_a_command_runs_once_and_again_after_the_server_refuses,
)
from support import sandboxed


def test_go_is_told_to_read_the_roots(site):  # noqa: F811
    assert sandboxed("echo $GODEBUG").stdout == "x509sslcertoverrideplatform=1\n"
