"""Gets a syntax tree from tree-sitter-bash, steering round what it reads wrongly."""

import os
import re
import resource
import signal
import time

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

# Recovering from errors costs the square of a text's length: 8 kB can take a gigabyte, and
# nothing interrupts it. So a longer text than this is tried in a child first.
_MAX_UNTRIED = 1024
_MAX_SECONDS = 0.4
# Memory grows with this time, and would stay in our process.
_MAX_RECOVERY_SECONDS = 0.05
# Its scanner crashes on some characters beyond ASCII, takes a carriage return for a blank, and
# drops escaped characters and the dash of `python - <<END`. Each becomes a colon, so positions
# stay as they are.
_MASKED = re.compile(r"""(<<-? *\\\w|\\['"`\n])|\\.|[^\t\n -~]|(?<= )-(?= +(?:<<|2>))""")
_BASH = Language(tree_sitter_bash.language())


def syntax_tree(line: str) -> Node | None:
    """Parses a line, or returns None if that costs too much. Byte offsets count characters."""
    source = _MASKED.sub(lambda found: found[1] or ":" * len(found[0]), line).encode(
        "ascii", "replace"
    )
    parser = Parser(_BASH)
    if len(source) > _MAX_UNTRIED and not _is_affordable(parser, source):
        return None
    return parser.parse(source).root_node


def _is_affordable(parser: Parser, source: bytes) -> bool:
    # The child must not act on a signal that is meant for us.
    mask = signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - {signal.SIGPROF})
    try:
        if not (child := os.fork()):
            _try_and_exit(parser, source)
    except OSError:
        return False
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return os.waitpid(child, 0)[1] == 0


def _try_and_exit(parser: Parser, source: bytes) -> None:
    failed = True
    try:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.setitimer(signal.ITIMER_PROF, _MAX_SECONDS)
        has_error = parser.parse(source).root_node.has_error
        failed = has_error and time.process_time() > _MAX_RECOVERY_SECONDS
    finally:
        os._exit(failed)
