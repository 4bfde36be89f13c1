"""The strip of panes."""

from enclave_tui.panel.run.pane_strip import Label, strip


def test_the_current_tab_is_in_one_piece_with_its_state_after_it():
    labels = [Label("claude", "/a", state="idle"), Label("opencode", "/b", state="working")]
    assert " claude · a idle │ opencode · b ×  working │" in strip(labels, 1, 78).plain
