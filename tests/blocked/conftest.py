import pytest
from support import flags

from enclave_tui.blocked.feed import Feed
from enclave_tui.policy.build import build_policy
from enclave_tui.settings.scopes import Selection, load_settings


@pytest.fixture
def policy_with(workspace):
    def build(settings=None, **options):
        overrides = tuple(flag.removeprefix("--set=") for flag in flags(settings))
        return build_policy(
            load_settings(Selection(str(workspace), assignments=overrides)), **options
        )

    return build


@pytest.fixture
def feed_with(policy_with):
    return lambda settings=None: Feed(policy_with(settings))
