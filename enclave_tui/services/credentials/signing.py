"""Signs a commit on the host, with a key that the user's own git settings name."""

import os
import re
import tempfile

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import read_bytes
from enclave_tui.decision.decision import Decision, by_grant
from enclave_tui.decision.grants import of_kind
from enclave_tui.decision.signature import Signature
from enclave_tui.policy.git_config import entries, git_text, global_config
from enclave_tui.run.queue import RequestQueue
from enclave_tui.run.supervisor import Run
from enclave_tui.services.credentials import host_git
from enclave_tui.services.credentials.receive_pack import title_of
from enclave_tui.services.credentials.source import host_output

MAX_COMMIT_BYTES = 60 << 10
_COMMIT = re.compile(
    rb"tree ([0-9a-f]{40,64})\n(?:parent [0-9a-f]{40,64}\n)*"
    rb"author ([^\n]{1,300}) \d+ [-+]\d{4}\ncommitter ([^\n]{1,300}) \d+ [-+]\d{4}\n"
    rb"(?:encoding [\w-]+\n|mergetag [^\n]*\n(?: [^\n]*\n)*)*\n[^\0]*"
)
_PROGRAMS = {"ssh": r"^gpg\.ssh\.program$", "openpgp": r"^gpg\.(openpgp\.)?program$"}


async def sign(run: Run, queue: RequestQueue, form: str, wanted: str, commit: bytes) -> str:
    """Returns the signature, once it is allowed. `form` is a value of gpg.format."""
    if not (key := users_key(run, form, wanted)):
        raise EnclaveError("The host signs only with a key that your own git settings name.")
    if len(commit) > MAX_COMMIT_BYTES:
        raise EnclaveError(f"The host signs commits of up to {MAX_COMMIT_BYTES >> 10} KiB.")
    if not (found := _COMMIT.fullmatch(commit)):
        raise EnclaveError(
            "The host signs only commits. Add --no-sign, or use `enclave unboxexec`."
        )
    tree, author, committer = (each.decode(errors="replace") for each in found.groups())
    subject = Signature(key, title_of(commit), author, committer, tree)

    def decision() -> Decision:
        grants = (grant for grant, each in of_kind(queue.grants(), Signature) if each.key == key)
        return next(map(by_grant, grants), Decision("ask", "it would carry your signature"))

    await queue.settle(subject, decision(), again=decision)
    chosen = await host_git.settings(run, "--get-regexp", _PROGRAMS[form])
    usual = "ssh-keygen" if form == "ssh" else "gpg"
    program = chosen[-1].partition("\n")[2] if chosen else usual
    try:
        if form == "ssh":
            return await _with_ssh(run, program, key, commit)
        command = [program, "--no-tty", "-bsau", key]
        return os.fsdecode(await host_output(run, command, commit, host_git.VARIABLES))
    except EnclaveError as error:
        name = os.path.basename(program)
        raise EnclaveError(
            f"`{name}` didn't sign on the host. Is the key locked? {error}"
        ) from None


def users_key(run: Run, form: str, wanted: str) -> str:
    """Returns the key as the user's settings have it. Any of their conditions may hold."""
    files = global_config().files
    host_git.refuse_steering(run.policy, files)
    for section, _, name, value in (each for path in files for each in entries(git_text(path))):
        if section != "user" or not value:
            continue
        if name == "signingkey" and wanted in (value.removeprefix("key::"), _path(value)):
            return value
        # Without a key, git gives gpg the committer.
        if name == "email" and form == "openpgp" and wanted.endswith(f" <{value}>"):
            return f"<{value}>"
    return ""


def _path(key: str) -> str:
    return os.path.expanduser(key)


async def _with_ssh(run: Run, program: str, key: str, commit: bytes) -> str:
    """Calls the program as git does, since those that stand in for ssh-keygen expect that."""
    # The sandbox can't write in the run's own folder.
    with tempfile.TemporaryDirectory(dir=run.policy.run_folder) as folder:
        is_literal = key.startswith(("key::", "ssh-"))
        files = {"commit": commit, "key.pub": os.fsencode(key.removeprefix("key::"))}
        for name, contents in files.items():
            with open(f"{folder}/{name}", "wb") as file:
                file.write(contents)
        key_file = f"{folder}/key.pub" if is_literal else _path(key)
        command = [program, "-Y", "sign", "-n", "git", "-f", key_file, f"{folder}/commit"]
        await host_output(run, command, more=host_git.VARIABLES)
        if not (signature := read_bytes(f"{folder}/commit.sig")):
            raise EnclaveError("It wrote no signature.")
    return os.fsdecode(signature)
