"""A long query string doesn't hold the run up."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from enclave_tui.services.credentials.writes import write_in


@pytest.mark.parametrize(("ending", "is_write"), [("", False), ("mutation+{a}", True)])
def test_many_query_fields_are_read_quickly(ending, is_write):
    query = "a=1" + "&query=" * 9000 + ending
    call = SimpleNamespace(
        fields={}, is_websocket=False, method="GET", has_body=False, query=query, target="/"
    )
    call.to, began = SimpleNamespace(authority="shop.test"), time.process_time()
    assert bool(asyncio.run(write_in(call, "shop", ""))) == is_write
    assert time.process_time() - began < 0.3
