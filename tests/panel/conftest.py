import pytest


@pytest.fixture(autouse=True)
def no_local_judges(monkeypatch):
    """Keeps the offer of a judge from looking at this machine's own servers."""
    monkeypatch.setattr("enclave_tui.judge.offers.LOCAL_SERVERS", {})
