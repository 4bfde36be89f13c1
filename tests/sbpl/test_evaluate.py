import os
import random
import subprocess
import sys

import pytest

from enclave_tui.sbpl import imports
from enclave_tui.sbpl.decide import Decider
from enclave_tui.sbpl.evaluate import evaluate
from enclave_tui.sbpl.interruption import Outdated, is_outdated
from enclave_tui.sbpl.lint import lint
from enclave_tui.sbpl.model import ProfileError
from enclave_tui.sbpl.reader import read, read_again
from enclave_tui.sbpl.summary import Summary
from enclave_tui.sbpl.translate import translate


def refusal(text, params=None, **options):
    with pytest.raises(ProfileError) as caught:
        evaluate(text, params, **options)
    return caught.value


@pytest.fixture
def no_mac(monkeypatch, scratch):
    monkeypatch.setattr(imports, "APPLE_FOLDERS", (str(scratch / "apple"),))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (r'"a\\b\"c\x41"', 'a\\b"cA'),
        (r'(string-append #"\." "\.")', r"\.."),
        ('(let ((a "1") (b "2")) (let ((a b) (b a)) (string-append a b)))', "21"),
        ('(let* ((a "1") (b (string-append a a))) b)', "11"),
        ('(letrec ((f (lambda (n) (if (= n 0) "done" (f (- n 1)))))) (f 6000))', "done"),
        ('(let loop ((n 3) (s "")) (if (zero? n) s (loop (- n 1) (string-append s "x"))))', "xxx"),
        ('(do ((n 0 (+ n 1)) (s "" (string-append s "y"))) ((= n 2) s))', "yy"),
        ('(cond ((param "NO") "a") ((param "A") => (lambda (v) v)) (else "c"))', "x.y"),
        ('(cond (#f "a") ("b"))', "b"),
        ('(case (* 2 3) ((2 3) "low") ((6) "six") (else "high"))', "six"),
        ('(or (param "NO") (and 1 "fallback"))', "fallback"),
        ('(if (equal? (param "NO") #f) (unless #f (when 0 "unset")) "set")', "unset"),
        ("(apply string-append (map (lambda (a b) (string a b)) '(#\\a) '(#\\/)))", "a/"),
        ('((lambda (a . rest) (cadr rest)) "1" "2" "3")', "3"),
        ('(eval `(string-append ,"a" ,@(list "b" "c")))', "abc"),
        ('(cdr (assoc \'b \'((a . "1") (b . "2"))))', "2"),
        ('(regex-quote (param "A"))', r"x\.y"),
        ('(list->string (reverse (string->list (substring "abcd" 1 3))))', "cb"),
        ('(number->string (+ #x10 (string->number "4") (quotient -7 2)))', "17"),
        ('(begin (define s "") (for-each (lambda (x) (set! s x)) \'("p" "q")) s)', "q"),
        ('(begin (define-macro (twice x) `(string-append ,x ,x)) (twice "m"))', "mm"),
        ('(begin (macro (last form) (car (reverse form))) (last oops "z"))', "z"),
        ('(if (and (defined? \'lsopen) (not (defined? \'zebra))) "yes" "no")', "yes"),
        ('#| (not\nread) |# "after"', "after"),
    ],
)
def test_scheme(expression, expected):
    profile = evaluate(f"(version 1)(allow file-read* (literal {expression}))", {"A": "x.y"})
    assert profile.rules[0].filter.text == expected


@pytest.mark.parametrize(
    "text",
    [
        '(a "x")\r\n; b\r\n(c\r\n  d)\r\n',
        '(a "x\n(b)\n")\n#|\n(c)\n|#\n(d\n(e))',
        "(a)\n'\n(b)\n(c)",
    ],
)
def test_reading_again_gives_the_same_forms_and_places(text):
    for each in (text, text, f"(first)\n{text}"):
        whole, again = read(each, []), read_again(each, [])
        assert again == whole
        assert [form.place for form in again] == [form.place for form in whole]


def test_outdated_work_stops():
    token = is_outdated.set(lambda: True)
    try:
        with pytest.raises(Outdated):
            evaluate("(version 1)")
    finally:
        is_outdated.reset(token)


def test_rules_keep_their_place_and_modifiers():
    text = '(version 1)\n\n  (deny file-read* process-exec (with message "m")\n   (subpath "/a/"))'
    for saved in (text, "\ufeff" + text.replace("\n", "\r\n")):
        (rule,) = evaluate(saved).rules
        assert rule.operations == ("file-read*", "process-exec*")
        assert (rule.place[:2], rule.filter.place[:2]) == ((3, 3), (4, 4))
        assert (rule.filter.text, rule.modifiers) == ("/a", ("message",))


@pytest.mark.parametrize(
    ("body", "column", "said"),
    [
        ("(allow file-read*", 1, "never closed"),
        ("(allow default))", 16, "closes nothing"),
        ('(literal "a)', 10, "never ends"),
        ("(allow file-raed*)", 8, "did you mean file-read*?"),
        ('(allow file-read* (subpth "/a"))', 20, "did you mean subpath?"),
        ('(allow file-read* (subpath (param "X")))', 28, "X is not set"),
        ('(allow file-read* "/a")', 1, "needs a filter"),
        ('(allow (literal "/a"))', 1, "name an operation"),
        ('(allow network* (remote ip "127.0.0.1:80"))', 17, '"localhost:80"'),
        ("(deny default (with report))", 1, "for allow rules"),
        ("(car '())", 1, "isn't empty"),
        ("(let (a) a)", 1, "bindings"),
    ],
)
def test_errors_say_where_and_what(body, column, said):
    error = refusal(f"(version 1)\n{body}")
    assert (error.line, error.column) == (2, column)
    assert said in error.message


def test_version_is_required():
    assert refusal("(allow default)").code == refusal("").code == "version"


@pytest.mark.parametrize(
    "body",
    [
        "(define (f) (f)) (f)",
        "(define (f) (+ 1 (f))) (f)",
        "(define (f) (map (lambda (x) (f)) '(1))) (f)",
        "(define x '(eval x)) (eval x)",
        "(macro (m form) form) (m)",
        '(define (f s) (f (string-append s s))) (f "x")',
        "(define (f l) (f (append l l))) (f '(1))",
        "(define (f n) (f (* n n))) (f 3)",
        '(define (f x) (f (require-any x x))) (f (literal "/"))',
        '(define (f x) (f (require-not x))) (f (literal "/"))',
        "(define (f l n) (if (= n 0) l (f (list l l) (- n 1)))) (equal? (f 1 99) (f 1 99))",
        "(define (f) (allow default) (f)) (f)",
        "(" * 5000,
        "'" * 5000,
        ";" * 2_000_001,
    ],
    ids=lambda body: body[:40],
)
def test_runaway_profiles_hit_a_limit(body):
    assert refusal(f"(version 1){body}").code == "limit"


def test_imports_share_definitions_and_stand_at_the_import(workspace):
    (workspace / "base.sb").write_text(
        '\ufeff(define root "/w")\r\n(allow file-read* (subpath root))'
    )
    text = '(version 1)\n\n(import "base.sb")\n(allow file-write* (subpath root))'
    profile = evaluate(text, folder=workspace)
    verdict = Decider(profile).decide("file-read-data", "/w/a")
    assert (verdict.verdict, verdict.line) == ("allow", 3)
    assert "base.sb line 2" in verdict.reason
    assert Decider(profile).decide("file-write-data", "/w/a").verdict == "allow"
    assert profile.imports == (str(workspace / "base.sb"),)


def test_on_a_mac_apples_files_are_read_and_a_missing_import_is_an_error(no_mac, scratch):
    (scratch / "apple").mkdir()
    (scratch / "apple" / "system.sb").write_text('(allow file-read* (subpath "/usr"))')
    profile = evaluate('(version 1)(import "system.sb")')
    assert Decider(profile).decide("file-read-data", "/usr/a").verdict == "allow"
    assert Decider(profile).decide("file-read-data", "/opt/a").verdict == "deny"
    assert "no such file" in refusal('(version 1)(import "gone.sb")').message


@pytest.mark.parametrize("content", ["hunter2", "(hunter2)", "#hunter2", '(allow "hunter2")'])
def test_errors_never_quote_a_file_that_is_no_profile(workspace, content):
    (workspace / "token").write_text(content)
    (workspace / "link.sb").symlink_to("token")
    for name in ("token", "link.sb"):
        findings = lint(f'(version 1)(import "{name}")', folder=workspace)
        assert [each.code for each in findings] == ["import"]
        assert "hunter2" not in findings[0].message


def test_only_small_regular_files_are_imported(workspace):
    os.mkfifo(workspace / "pipe.sb")
    (workspace / "big.sb").write_text(" " * 2_000_001)
    (workspace / "self.sb").write_text('(import "self.sb")')
    for name, said in (("pipe.sb", "regular"), ("big.sb", "over"), ("self.sb", "itself")):
        assert said in refusal(f'(version 1)(import "{name}")', folder=workspace).message


def test_unknown_conditions_make_their_rules_unsure(no_mac):
    profile = evaluate("""(version 1)(allow default)
        (if (string<? *platform-version* "13") (deny lsopen) (deny job-creation))""")
    verdicts = [
        Decider(profile).decide(name).verdict for name in ("lsopen", "job-creation", "pseudo-tty")
    ]
    assert verdicts == ["unknown", "unknown", "allow"]


WORDS = """allow deny file-read* file-write* network* default subpath literal regex prefix
    require-all require-not require-any remote local tcp unix-socket with with-filter param if
    cond case let let* do lambda define macro set! quote map apply eval car cdr cons list
    string-append string-ref substring append import defined? path-ancestors else => . x x
    "/a" "/a/b" "^/a.*" "" "(" "*:1" "system.sb" 0 -1 #f #\\a 'x () *platform-version*"""


def test_nonsense_gets_findings_and_never_a_traceback(no_mac):
    words = WORDS.split()
    rng = random.Random(1)

    def form(depth):
        if depth == 0 or rng.random() < 0.45:
            return rng.choice(words)
        items = " ".join(form(depth - 1) for _ in range(rng.randint(0, 3)))
        return f"{rng.choice(['', '', '', '`', ',@'])}({rng.choice(words)} {items})"

    evaluated = 0
    for _ in range(400):
        text = f"(version 1)(define x 1)(allow file* {form(3)})"
        findings = lint(text)
        try:
            profile = evaluate(text)
        except ProfileError:
            assert findings
            continue
        evaluated += 1
        assert Summary(profile).lines()
        try:
            translate(profile)
        except ProfileError as error:
            assert error.line == 1
    assert evaluated > 10


def test_translating_imports_nothing_heavy():
    code = """import sys
before = set(sys.modules)
from enclave_tui.sbpl.evaluate import evaluate
from enclave_tui.sbpl.translate import translate
translate(evaluate('(version 1)(allow default)(deny file-write* (regex "^/a"))'))
print(*set(sys.modules) - before)"""
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"dataclasses", "difflib", "pathlib", "pygments", "re2", "subprocess"}.isdisjoint(loaded)
    ours = {name for name in loaded if name.startswith("enclave_tui.") and ".sbpl" not in name}
    assert ours == {f"enclave_tui.base{name}" for name in ("", ".fast_imports", ".spelling")}


def test_pairs_inside_a_list():
    text = """(version 1)(define table '(("/a" . "/b")))
        (allow file-read* (literal (caar table) (cdar table)))"""
    assert [leaf.text for leaf in evaluate(text).rules[0].filter.leaves()] == ["/a", "/b"]
