"""Ports and logins on a Mac, where a sandbox shares the loopback."""

# ruff: noqa: F401
from services.ports.test_login import (
    opened,
    test_a_denied_domain_raises_no_card_and_a_file_is_refused,
    test_a_dev_server_that_opens_itself_is_published,
    test_a_link_opens_only_once_approved_and_its_login_returns,
)
from services.ports.test_ports import (
    test_a_busy_port_stops_the_launch,
    test_a_published_port_is_reachable_from_both_sides,
    test_only_a_listed_host_port_is_reachable,
    test_the_port_filter_holds_whatever_the_numbers,
)
