"""The words of `enclave allow`, and where its lasting grants are found."""

from support import enclave


def test_a_repeated_flag_is_refused():
    result = enclave("allow", "--domain", "a.test", "--domain", "b.test", "--always")
    assert result.returncode == 2 and "--domain takes one value" in result.stderr
    assert enclave("grants").stdout == ""


def test_a_subfolder_names_the_workspace_that_has_the_grants(workspace, monkeypatch):
    assert enclave("allow", "--domain", "a.test", "--always").returncode == 0
    assert enclave("grants").stderr == ""
    (workspace / "sub").mkdir()
    monkeypatch.chdir("sub")
    for command in ("grants", "log"):
        assert "lies in the workspace ~/src/shop" in enclave(command).stderr
