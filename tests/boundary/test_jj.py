"""A jj store outside the workspace. tests/everyday runs the real jj."""

from support import sandboxed, write


def test_only_a_store_that_lists_the_workspace_is_opened(home):
    store = home / "main/.jj/repo"
    write(store / "config-id", "abc")
    write(".jj/repo", "../../../main/.jj/repo")
    change = f"echo >{store}/operation"
    refused = sandboxed(change)
    assert refused.returncode and "jj can't commit here" in refused.stderr
    write(store / "workspace_store/index", "\n\x19\n\x04shop\x12\x11../../../src/shop")
    assert sandboxed(change).returncode == 0
    assert sandboxed(change, {"sandbox.workspace": "read-only"}).returncode
    assert sandboxed(f"echo >{store}/config-id || echo >.jj/repo").returncode
