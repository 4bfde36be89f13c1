from textual.app import App

from enclave_tui.widgets.profile_view import ProfileView


class Viewer(App):
    def compose(self):
        yield ProfileView()


def drawn(view):
    return [view.render_line(y) for y in range(view.size.height)]


async def test_a_long_line_wraps_whole_and_control_characters_are_spelled_out():
    async with Viewer().run_test(size=(30, 10)) as pilot:
        view = pilot.app.query_one(ProfileView)
        view.show(f'(subpath "/{"漢字" * 20}\x1b[2J[b]")\r\n', "seatbelt")
        rows = drawn(view)
        assert {sum(part.cell_length for part in row) for row in rows} == {30}
        shown = "".join(row.text for row in rows).replace(" ", "")
        assert shown == f'(subpath"/{"漢字" * 20}\\e[2J[b]")'


async def test_a_rule_inside_a_block_comment_is_not_coloured_as_one():
    async with Viewer().run_test(size=(30, 10)) as pilot:
        view = pilot.app.query_one(ProfileView)
        view.show("#|\n(deny a)\n|#\n(deny a)\n; note\n", "seatbelt")
        styles = [[part.style for part in row if part.text.strip()] for row in drawn(view)]
        assert styles[1] == styles[4] != styles[3]


async def test_a_change_far_down_is_marked_and_scrolled_to():
    old = "".join(f'(allow file-read* (literal "/{number}"))\n' for number in range(5000))
    async with Viewer().run_test(size=(60, 10)) as pilot:
        view = pilot.app.query_one(ProfileView)
        view.show(old, "seatbelt")
        await pilot.pause()
        view.show(old.replace("/4000", "/new"), "seatbelt", compared_to=old)
        marked = [row.text for row in drawn(view) if row.text.startswith("+")]
        assert len(marked) == 1 and "/new" in marked[0]


async def test_a_resize_neither_drops_nor_repeats_text():
    line = "--unshare-user --unshare-pid --unshare-ipc --unshare-cgroup-try"
    async with Viewer().run_test(size=(30, 10)) as pilot:
        view = pilot.app.query_one(ProfileView)
        view.show(line, "bubblewrap")
        for width in (70, 24, 33, 45, 30):
            await pilot.resize_terminal(width, 10)
            await pilot.pause()
            assert "".join(row.text for row in drawn(view)).replace(" ", "") == line.replace(
                " ", ""
            )
