"""One answer covers a family of commands for the run, and nothing else."""

import os

import pytest
from support import background, enclave, follower, repository, write

from enclave_tui.decision.family import CommandFamilies
from enclave_tui.decision.grants import new_grant
from enclave_tui.decision.kinds import CommandLine

EVERY = [new_grant("run", CommandFamilies(["tests", "scripts", "edits", "git", "reading"]))]
AN_HOUR = """\
git status --short && git branch --show-current
ls -R lib
grep -rn price lib | head
cat data.json | python3 -m json.tool
python3 -m pytest -q
python3 -m pytest spec/test_price.py -k vat 2>&1 | tail -5
cd spec && python3 -m pytest --co; cd ..
PYTHONPATH=lib python3 -m pytest
python3 -c "import lib.price; print(lib.price.VAT)"
node -e "console.log(1)"
mkdir -p lib/rates
touch lib/rates/__init__.py
echo "VAT = 19" > lib/vat.py
sed -i 's/19/20/g' lib/vat.py
for file in lib/*.py; do head -1 "$file"; done
find lib -name '*.py' | xargs wc -c
npm test
node --version
git diff
git switch -c vat
git add .
git commit -m "Add VAT"
cargo test --quiet
mv lib/vat.py lib/rates/vat.py
git add -A && git commit -m "Move VAT"
git diff --stat $(git merge-base HEAD main)
curl -s localhost:3000/ready
rm -rf .ruff_cache
enclave unboxexec -- git push origin vat
enclave unboxexec -- gh pr view
""".splitlines()


@pytest.fixture(autouse=True)
def project(workspace):
    write("spec/test_price.py")
    write("lib/price.py")
    repository(workspace)


def cards(guard, *, by_family):
    grants, asked, here = [], [], os.getcwd()
    for line in AN_HOUR:
        ruling = guard.rule_line(line, here, grants)
        if ruling.decision.verdict == "ask":
            subject = CommandLine(line, here, argv=ruling.argv, families=ruling.families)
            grants.append(new_grant("run", (by_family and subject.family()) or subject))
            assert guard.rule_line(line, here, grants).decision.verdict == "allow"
        # A host command has a card of its own.
        asked += [line] if ruling.decision.verdict == "ask" or "unboxexec" in line else []
    return asked


def test_an_hour_of_commands_costs_at_most_eight_cards(make_guard):
    assert len(cards(make_guard(), by_family=False)) > 20
    assert len(asked := cards(make_guard(), by_family=True)) <= 8, asked


def test_no_family_covers_more_than_its_label_says(make_guard, home):
    os.symlink(home, "out")
    write("bin/mv", "#!/bin/sh\n", 0o755)
    lines = """\
rm -rf .
rm -rf ../other
rm -rf .git
rm -rf *
rm -rf $X
touch out/file
cp -t/etc lib/price.py
cp --target-directory=.. README
cd .. && rm notes
echo x > ~/.bashrc
echo x > .git/config
echo x > $FILE
echo x > /dev/tcp/127.0.0.1/1
python3 -m pytest > ../log
curl localhost > page
sed -i 's/a/b/e' README
sed -i 's/a/b/w /tmp/x' README
sed -i -f script README
bin/mv README b
PATH=. mv README b
for PATH in .; do ls; done
for path in .; do ls; done
git push
git reset --hard
git reset --har
git switch -f main
git branch -D main
git stash drop
git rebase -x make main
git -c core.editor=x commit
git commit -m "$(curl localhost)"
git log --output=$X
cd .. && git add .
find . $X
npm publish
pytest; make install""".splitlines()
    guard = make_guard()
    rulings = {line: guard.rule_line(line, os.getcwd(), EVERY) for line in lines}
    assert [line for line, each in rulings.items() if each.decision.verdict != "ask"] == []
    assert [line for line in lines if guard.rule_line(line, os.getcwd()).families] == []


def test_deny_rules_are_untouched(make_guard):
    guard = make_guard(denied=["git commit --no-verify*", "rm -rf lib", "cat .env"])
    lines = ["git commit --no-verify", "rm -rf lib", "cat $F", "rm README"]
    verdicts = [guard.rule_line(line, os.getcwd(), EVERY).decision.verdict for line in lines]
    assert verdicts == ["deny", "deny", "ask", "allow"]


def test_a_run_on_the_host_has_no_families(make_guard):
    assert not make_guard(preset="approval").rule_line("touch a", os.getcwd()).families
    assert make_guard().rule_line("touch a", os.getcwd()).families == ["edits"]


def test_one_answer_serves_a_live_run(workspace):
    with follower() as asked, background("run", "-p", "protected", "--", "sh") as run:
        run.stdin.write("touch a; mkdir b; mv a b; git add b; git gc\n")
        run.stdin.close()
        for family in ("edits", "git"):
            request = asked()
            assert request["details"]["families"] == [family]
            assert enclave("approve", "--family", request["id"]).returncode == 0
        request = asked()
        assert "no family" in enclave("approve", "--family", request["id"]).stderr
        assert "local git" in enclave("grants").stdout
    assert (workspace / "b/a").exists()
