"""Pushing, signing and gh on a Mac."""

# ruff: noqa: F401
from git_support import https, remote, repositories, ssh
from services.credentials.test_gh import github, test_gh_reads_after_one_card_and_each_write_asks
from services.credentials.test_git import test_a_login_is_asked_for_and_covers_one_repository
from services.credentials.test_signing import key, test_the_host_signs_a_commit_and_nothing_else
