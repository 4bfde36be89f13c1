import pytest

from enclave_tui.panel.shared.diff_text import diff_text


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "assignment",
    [
        'KEY = "made-up \\" made-up"',
        "'KEY'='made-up'",
        'KEY = """\nmade-up "\\"" made-up\n\nmade-up""""',
        "KEY = '''made-up\nmade-up''s\nKEY = 'made-up'\n'''",
        '# x = """\nKEY = """made-up"""',
    ],
)
def test_a_secret_is_masked_however_it_is_written(assignment, ending):
    old = f'[env.set]\n{assignment}\nOTHER = "plain"\n'.replace("\n", ending)
    added = diff_text("", old, {"KEY"}).plain
    assert "made" not in added and added.endswith('+ OTHER = "plain"')
    changed = diff_text(old, old.replace("made-up", "made-anew"), {"KEY"}).plain
    assert "made" not in changed
    assert {line[0] for line in changed.splitlines() if "•" in line} >= {"-", "+"}
