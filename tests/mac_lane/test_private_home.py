"""On a Mac too the home is hidden, tools keep their settings, and a read can be allowed."""

from support import enclave, sandboxed, write


def test_the_home_and_other_users_are_hidden(home, scratch):
    paths = [
        write(home / "diary", "a"),
        write(scratch / "bob/diary", "b"),
        write(home / ".inputrc", "c"),
    ]
    script = f"cat {' '.join(map(str, paths))}"
    assert sandboxed(script).stdout == "c"
    assert sandboxed(script, {"filesystem.home": "readable"}).stdout == "abc"
    assert enclave("allow", "--read", "~/diary", "--always").returncode == 0
    assert sandboxed(script).stdout == "ac"


def test_tools_get_their_settings_by_variables(home):
    write(home / ".gitconfig", "[user]\nname = Ann\n[github]\ntoken = made-up\n")
    write(home / ".yarnrc.yml", "enableScripts: false\nnodeLinker: pnp\nnpmAuthToken: made-up\n")
    write(".yarnrc.yml", "nodeLinker: node-modules\n")
    result = sandboxed(
        "git config --global -l; env | grep -E '^YARN_(ENABLE|NODE|NPM)'; cat ~/.gitconfig"
    )
    assert result.stdout == "user.name=Ann\nYARN_ENABLE_SCRIPTS=false\n"


def test_yarn_1_keeps_its_policy_and_says_what_it_lacks(home):
    write(home / ".yarnrc", 'ignore-scripts true\n"@corp:registry" "https://r.example"\n')
    assert sandboxed("echo $YARN_IGNORE_SCRIPTS").stdout == "\n"
    write("yarn.lock", "# yarn lockfile v1\n")
    result = sandboxed("echo $YARN_IGNORE_SCRIPTS")
    assert result.stdout == "true\n" and "scopes in ~/.yarnrc" in result.stderr
