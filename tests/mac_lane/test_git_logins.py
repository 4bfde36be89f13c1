"""Pushing, signing and gh on a Mac."""

# ruff: noqa: F401
from git_support import https, remote, repositories, ssh
from panel.run.test_push_card import test_the_card_names_each_ref_and_its_commits
from services.credentials.test_gh import github, test_gh_reads_after_one_card_and_each_write_asks
from services.credentials.test_git import (
    test_a_login_is_asked_for_and_covers_one_repository,
    test_each_push_is_read_and_a_grant_covers_only_ordinary_ones,
)
from services.credentials.test_signing import key, test_the_host_signs_a_commit_and_nothing_else
