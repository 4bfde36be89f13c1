"""The proxy on a Mac, where it listens on the shared loopback and takes a password."""

# ruff: noqa: F401
from proxy_support import proxy, web_server
from services.network.test_proxy_asking import (
    outside,
    test_a_remembered_answer_lasts_until_it_is_revoked,
    test_an_allowed_name_that_resolves_to_loopback_is_refused,
    test_asking_ahead_from_inside,
    test_fifty_connections_make_one_card_and_once_covers_only_them,
    test_host_commands_keep_the_users_limit_on_descriptors,
    test_the_user_and_an_agent_learn_what_curl_hides,
)
from services.network.test_proxy_http import (
    connect,
    site,
    test_an_upgrade_and_a_tunnel_carry_early_data_and_half_close,
    test_bodies_arrive_whole_in_both_directions,
    test_every_request_on_a_kept_connection_is_checked,
    test_the_server_gets_the_checked_host_and_nothing_meant_for_the_proxy,
)
from services.network.test_proxy_tools import served, test_curl, test_git


def test_without_the_password_nothing_passes():
    with web_server() as server, proxy({"network.allowed_domains": [server.address]}) as call:
        stranger = call()
        stranger.login = b""
        assert stranger.get(f"{server.url}/hello").status == 407 and not server.seen
        assert call().get(f"{server.url}/hello").body == b"hello"
