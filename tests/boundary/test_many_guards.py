"""Hundreds of guards are made together at launch, and each holds as one made alone does."""

from support import linux_only, live_shell, on_host, sandboxed, wait_for, write

COUNT = 220
TRIES = """for n in $(seq 220); do
    (echo new >> all/$n/file) 2>/dev/null && echo file
    (: > all/$n/folder/new) 2>/dev/null && echo folder
    (: > all/$n/other) 2>/dev/null && echo other
done | sort | uniq -c
for n in 1 7 220; do mv all/$n all/moved && mv all/moved all/$n && echo moved; done 2>/dev/null
mv all moved 2>/dev/null && mv moved all && echo moved
cat all/7/folder/secret all/8/folder/in 2>/dev/null"""


def guarded(workspace):
    for number in range(1, COUNT + 1):
        write(workspace / f"all/{number}/file", "old")
        write(workspace / f"all/{number}/folder/in")
    write(workspace / "all/7/folder/secret", "made-up")
    write(workspace / "all/8/folder/in", "made-up")
    return {
        "filesystem.deny_write": ["all/*/file", "all/*/folder"],
        "filesystem.deny_read": ["all/7/folder/secret", "all/8/folder"],
    }


def test_each_holds_and_so_does_the_way_to_it(workspace):
    settings = guarded(workspace)
    assert sandboxed(TRIES, settings).stdout.split() == ["220", "other"]
    unguarded = ["220", "file", "220", "folder", "220", "other", *["moved"] * 4, "made-upmade-up"]
    assert on_host(TRIES).stdout.split() == unguarded


@linux_only
def test_a_folder_costs_one_mount_to_pin_and_a_replaced_file_is_guarded_again(workspace):
    with live_shell(guarded(workspace)) as shell:
        assert COUNT < int(shell("grep -c /pins/ /proc/self/mountinfo").stdout) < COUNT + 20
        write(workspace / "new", "replaced").rename(workspace / "all/9/file")
        wait_for(lambda: shell("test -w all/9/file").returncode != 0)
        assert shell("cat all/9/file").stdout == "replaced"
