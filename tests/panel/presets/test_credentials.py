"""Adding and changing a credential in the form."""

from presets_support import editor, scope_file


async def test_a_credential_is_added_changed_and_saved_as_a_table():
    async with editor() as ui:
        await ui.add("credentials", "a hosts=a.test variable=A from_env=B")
        await ui.sees("a hosts=a.test")
        await ui.sees("a.test, with a credential")
        await ui.go_to("credentials", "down", "enter")
        await ui.press(*" writes=deny", "enter")
        await ui.save()
    wanted = (
        '[credentials.a]\nhosts = ["a.test"]\nvariable = "A"\nfrom_env = "B"\nwrites = "deny"\n'
    )
    assert scope_file("private").read_text() == wanted
