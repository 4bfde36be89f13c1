"""Finds every simple command in a line.

tree-sitter gives the structure, and is checked against the text as it goes. Where the two
disagree, no rule allows the line, and deny rules see everything that might be a command.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from operator import itemgetter

from tree_sitter import Node

from enclave_tui.guard.command import (
    ASSIGNS,
    MAX_LINE,
    MAX_PARTS,
    REDIRECTS,
    Command,
    TooLarge,
    check_nesting,
)
from enclave_tui.guard.tree import syntax_tree
from enclave_tui.guard.words import (
    Known,
    Word,
    here_text,
    is_assignment,
    read_word,
    without_escapes,
)

UNREADABLE = "can't be parsed for certain"

_SEQUENCES = {"program", "list", "pipeline", "negated_command", "do_group", "compound_statement"}
_SEQUENCES |= {"if_statement", "elif_clause", "else_clause", "while_statement", "subshell"}
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_SIMPLE = {"command", "declaration_command", "unset_command", "test_command"}
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_DOUBTFUL = {
    "variable_assignment": ASSIGNS,
    "variable_assignments": ASSIGNS,
    "for_statement": ASSIGNS,
    "c_style_for_statement": ASSIGNS,
    "function_definition": "defines a function",
    "case_statement": "matches patterns",
}
_STATEMENTS = {*_SEQUENCES, *_SIMPLE, *_DOUBTFUL, "redirected_statement"}
_KEYWORDS = {"if", "then", "elif", "else", "fi", "while", "until", "do", "done", "!", "{", "}"}
_KEYWORDS |= {"for", "select", "case", "esac", "in", "function", "coproc", "[[", "]]"}
_LEADING = {*_KEYWORDS, "time", "-p"}
_BLANK = re.compile(r"(?:[ \t\n]|\\\n)*")
_SUBSTITUTES = re.compile(r"`|\$\(|[<>]\(")
_DELIMITER = re.compile(r"""\\?[\w.-]+|'[\w .-]+'|"[\w .-]+\"""", re.ASCII)
# The grammar takes a redirection or a pipe after a delimiter, but not both.
_ERRORS_THEN_PIPE = re.compile(r" 2>(?:&1|/dev/null)(?= ?\| )")
_HARMLESS_TARGETS = ("/dev/null", "/dev/stdout", "/dev/stderr")
_REPAIRS = 3


def commands_in(line: str) -> list[Command]:
    """Returns the simple commands of a shell line, in order. Raises TooLarge."""
    if len(line) > MAX_LINE:
        raise TooLarge(f"it is longer than {MAX_LINE:,} characters")
    for _ in range(_REPAIRS):
        reader = _Reader(line)
        if not reader.edits:
            break
        line = reader.repaired()
    if reader.misread or reader.edits:
        return [*reader.commands, Command(line, doubt=UNREADABLE), *guesses(line)]
    return reader.commands


def guesses(text: str) -> Iterator[Command]:
    """Yields whatever might be a command, with no regard for quoting."""
    text = re.sub(r"""\\\n|\$?['"]|\\""", "", text)
    # To dash, the & of &> ends a command.
    text += "\n" + text.replace("&>", "; >") if "&>" in text else ""
    text = re.sub(r"(?:(?<![^\s;&|(])\d+|&)?[<>][<>&|]*[ \t]*[^\s;&|()`<>]*", " ", text)
    for piece in dict.fromkeys(re.split(r"[;&|()`\n]|\s\{\s", text)):
        words = piece.split()
        starts = (i for i, w in enumerate(words) if w not in _LEADING and not is_assignment(w))
        if (start := next(starts, None)) is not None:
            yield Command(piece.strip(), tuple(map(read_word, words[start:])), guessed=True)


class _Reader:
    def __init__(self, line: str) -> None:
        self.line = line
        # Each with its position, as the tree is not read in the line's order.
        self._found: list[tuple[int, Command]] = []
        # Which characters belong to commands that are fed, and where a quoting `cat` starts.
        self._fed = bytearray(len(line) + 1)
        self._quoting: set[int] = set()
        # A span and its replacement, after which bash and tree-sitter would agree.
        self.edits: set[tuple[int, int, str]] = set()
        root = syntax_tree(line)
        self.misread = not root or root.has_error or "\0" in line
        # A stack, since a list of many commands is as deep as it is long.
        self._todo: list[tuple[Node, int, str]] = [(root, 0, "")] if root else []
        if root:
            self._expect_blank(0, root.start_byte)
            self._expect_blank(root.end_byte, len(line))
        while self._todo:
            node, depth, self._function = self._todo.pop()
            self._next: list[Node] = []
            self._position = node.start_byte
            self._visit(node)
            nests = node.type in _SUBSTITUTIONS or node.type == "subshell"
            check_nesting(depth := depth + nests)
            name = node.child_by_field_name("name") if node.type == "function_definition" else None
            function = self._text(name) if name else self._function
            self._todo += [(each, depth, function) for each in reversed(self._next)]
        self.commands = [command for _, command in sorted(self._found, key=itemgetter(0))]

    def repaired(self) -> str:
        pieces, position = [], 0
        for start, end, replacement in sorted(self.edits):
            pieces += [self.line[position:start], replacement]
            position = end
        return "".join(pieces) + self.line[position:]

    def _text(self, node: Node) -> str:
        return self.line[node.start_byte : node.end_byte]

    def _add(self, command: Command) -> None:
        if len(self._found) >= MAX_PARTS:
            raise TooLarge(f"it holds more than {MAX_PARTS:,} commands")
        command = command._replace(function=self._function, in_shell=True)
        self._found.append((self._position, command))

    def _guess(self, text: str) -> None:
        self._found += [(self._position, each) for each in guesses(text)]

    def _feed(self, start: int, end: int) -> None:
        self._fed[start:end] = b"\1" * (end - start)

    def _expect_blank(self, start: int, end: int) -> None:
        self.misread |= start < end and not _BLANK.fullmatch(self.line, start, end)

    def _descend(self, node: Node) -> None:
        children = node.children
        for before, after in pairwise(children):
            self._expect_blank(before.end_byte, after.start_byte)
            if before.type in ("|", "|&"):
                self._feed(after.start_byte, after.end_byte)
        self._next += [child for child in children if child.is_named]

    def _visit(self, node: Node) -> None:
        kind = node.type
        if kind in _SIMPLE:
            self._simple(node, [])
        elif kind == "redirected_statement":
            self._redirected(node)
        elif kind in _DOUBTFUL:
            self._add(Command(self._text(node).partition("\n")[0], doubt=_DOUBTFUL[kind]))
            self._next += node.named_children
        elif kind in _SEQUENCES or kind in _SUBSTITUTIONS:
            text = self.line[node.start_byte : node.start_byte + 2]
            if text == "((" and kind in ("compound_statement", "subshell"):
                self._add(Command(self._text(node), doubt="does arithmetic"))
            elif text[:1] == "`" and kind in _SUBSTITUTIONS:
                # Backquotes end at the next one, whatever is quoted, and take out a backslash.
                self._guess_if(re.search(r"[\\`]", self._text(node)[1:-1]), self._text(node))
            self._descend(node)
        elif kind == "comment":
            before = self.line[max(node.start_byte - 2, 0) : node.start_byte]
            self.misread |= before[-1:] not in " \t\n;&|(" or before[:-1] == "\\"
        elif node.child_count:
            self._next += node.named_children
        elif kind not in ("raw_string", "ansi_c_string"):
            text = self._text(node)
            self._guess_if(_SUBSTITUTES.search(without_escapes(text)), text, kind == "word")

    def _guess_if(self, suspicious: object, text: str, unquoted: bool = True) -> None:
        """Guesses at the commands of a substitution that the tree doesn't show."""
        if suspicious and (unquoted or "`" in text or "$(" in text):
            self._add(Command(text, doubt=UNREADABLE))
            self._guess(text)

    def _redirected(self, node: Node) -> None:
        for before, after in pairwise(node.children):
            self._expect_blank(before.end_byte, after.start_byte)
        redirects = [child for child in node.children if child.type in _REDIRECTS]
        body = next((c for c in node.named_children if c.type not in _REDIRECTS), None)
        # The tree hangs them on a whole list, but they belong to its last command.
        while body and body.type in ("list", "pipeline", "negated_command"):
            self._descend(body)
            body = self._next.pop()
        if body is None or body.type in _SIMPLE:
            self._simple(body, redirects)
            return
        self._next.append(body)
        self._simple(None, redirects, group=body)

    def _simple(self, node: Node | None, more: list[Node], group: Node | None = None) -> None:
        parts = _SimpleCommand()
        for child in (*(_flattened(node) if node else ()), *more):
            self._take(child, parts)
        self._check_gaps(parts.tokens)
        raws = self._joined(parts.words)
        words = tuple(map(read_word, raws))
        if raws and (group or raws[0] in _KEYWORDS - {"[["} or is_assignment(raws[0])):
            self.misread = True
        if node and node.type == "test_command":
            # Between [ and ], the shell's operators are what they are anywhere else.
            operators = not set(raws).isdisjoint(("<", ">", ">>", "&&", "||", "|", "&", "(", ")"))
            self.misread |= operators and raws[0] == "["
        if group and parts.fed:
            self._feed(group.start_byte, group.end_byte)
        if parts.tokens and (words or parts.doubt):
            self._position = start = parts.tokens[0].start_byte
            text = self.line[start : parts.tokens[-1].end_byte]
            fed, quotes = parts.fed or bool(self._fed[start]), start in self._quoting
            command = Command(text, words, parts.doubt, parts.stdin, fed=fed, quotes=quotes)
            self._add(command._replace(writes=tuple(parts.writes)))

    def _take(self, node: Node, parts: "_SimpleCommand") -> None:
        if node.type == "file_redirect":
            self._file_redirect(node, parts)
        elif node.type == "heredoc_redirect":
            self._here_document(node, parts)
        elif node.type == "herestring_redirect":
            parts.tokens += node.children
            fed = read_word(self._text(node.children[-1]))
            parts.stdin, parts.fed = fed.text, True
            parts.doubt_if(fed.known is Known.NOTHING, "holds an expansion")
            self._next += node.named_children
        elif node.type == "comment":
            self._next.append(node)
        elif node.type == "variable_assignment":
            parts.tokens.append(node)
            parts.words += [node] if parts.words else []
            parts.doubt_if(True, ASSIGNS)
            self._next += node.named_children
        else:
            parts.tokens.append(node)
            parts.words.append(node)
            self.misread |= node.type in _STATEMENTS
            if here_text(text := self._text(node)) is not None:
                self._quoting.add(node.start_byte + text.index("(") + 1)
            if node.is_named and (node.child_count or not text.isalnum()):
                self._next.append(node)

    def _file_redirect(self, node: Node, parts: "_SimpleCommand") -> None:
        children = node.children
        at = next((i for i, child in enumerate(children) if not child.is_named), 0)
        operator = children[at].type
        closes = operator.endswith("-")
        end = at + (1 if closes else 2)
        descriptor = self._text(children[0]) if at else ""
        # A descriptor's number, or {name} for a new one, may have been taken for a word.
        if parts.words and parts.words[-1].end_byte == node.start_byte and operator[0] != "&":
            last = self._text(parts.words[-1])
            parts.doubt_if(last.endswith("}"), ASSIGNS)
            if last.isascii() and last.isdecimal():
                descriptor = self._text(parts.words.pop())
        self.misread |= bool(at) and not self._text(children[0]).isdecimal()
        parts.tokens += children[:end]
        if not closes and children[at + 1 :]:
            self._next.append(children[at + 1])
            target = read_word(self._text(children[at + 1]))
            parts.doubt_if(target.known is not Known.ALL, "holds an expansion")
            has_effect, effect = _effect(descriptor, operator, target)
            parts.doubt_if(has_effect, effect)
            parts.writes += [target] if has_effect else []
            parts.fed |= operator == "<" and target.text != "/dev/null"
            self.misread |= any(c.start_byte == children[at + 1].end_byte for c in children[end:])
        # To dash, &> ends the command.
        self.misread |= operator[0] == "&" and bool(children[end:] or not parts.words)
        for argument in children[end:]:
            self._take(argument, parts)

    def _here_document(self, node: Node, parts: "_SimpleCommand") -> None:
        named = {child.type: child for child in node.children}
        start, end = named.get("heredoc_start"), named.get("heredoc_end")
        header, continued, parts.fed = [], False, True
        for child in node.children:
            if child.type in ("heredoc_body", "heredoc_end"):
                continue
            header.append(child)
            if continued := continued or child.type in ("pipeline", "&&", "||"):
                self._next += [child] if child.is_named else []
            elif child.type in ("<<", "<<-", "heredoc_start", "file_descriptor"):
                parts.tokens.append(child)
            else:
                self._take(child, parts)
        if not start or not end or not _DELIMITER.fullmatch(written := self._text(start)):
            self.misread = True
            return
        if errors := _ERRORS_THEN_PIPE.match(self.line, start.end_byte):
            self.edits |= {
                (*errors.span(), ""),
                (node.start_byte, node.start_byte, f"{errors[0]} "),
            }
        for before, after in pairwise(header):
            self._expect_blank(before.end_byte, after.start_byte)
        delimiter, body = read_word(written).text, self.line[header[-1].end_byte : end.end_byte]
        expands = delimiter == written
        first, *lines = (body.replace("\\\n", "") if expands else body).split("\n")
        lines = [each.lstrip("\t") for each in lines] if "<<-" in named else lines
        self.misread |= (
            bool(first.strip(" \t"))
            or lines[-1:] != [delimiter]
            or delimiter in lines[:-1]
            or "\n" in self.line[node.start_byte : header[-1].end_byte]
            or self.line[end.end_byte : end.end_byte + 1] not in ("", "\n")
        )
        parts.stdin = "\n".join(lines[:-1])
        if expands and re.search(r"[$`]", without_escapes(parts.stdin)):
            parts.doubt_if(True, "holds an expansion")
            self._next += [named["heredoc_body"]] if "heredoc_body" in named else []
            # The tree leaves out the text before the first expansion.
            suspects = (each for each in lines if _SUBSTITUTES.search(without_escapes(each)))
            self._guess("\n".join(suspects))

    def _check_gaps(self, tokens: list[Node]) -> None:
        """Repairs where the tree runs past a newline, or splits a word at a continued line."""
        for before, after in pairwise(tokens):
            start, end = before.end_byte, after.start_byte
            gap = self.line[start:end]
            if gap in (" ", ""):
                continue
            if not gap.replace("\\\n", ""):
                self.edits.add((start, end, ""))
            elif "\n" in gap.replace("\\\n", ""):
                self.edits.add((start, start, ";"))
            else:
                self._expect_blank(start, end)

    def _joined(self, nodes: list[Node]) -> list[str]:
        raws: list[str] = []
        for index, node in enumerate(nodes):
            if index and nodes[index - 1].end_byte == node.start_byte:
                raws[-1] += self._text(node)
            else:
                raws.append(self._text(node))
            # Its quotes may be another command's, so only a word without any is checked.
            if node.type == "word" and re.search(r"[\s;&|]", without_escapes(raws[-1]), re.ASCII):
                self.misread = True
        return raws


class _SimpleCommand:
    """Collects the tokens, words and input of one simple command as it is read."""

    def __init__(self) -> None:
        self.tokens: list[Node] = []
        self.words: list[Node] = []
        self.writes: list[Word] = []
        self.doubt = self.stdin = ""
        self.fed = False

    def doubt_if(self, condition: bool, doubt: str) -> None:
        if condition and not self.doubt:
            self.doubt = doubt


def _flattened(node: Node) -> Iterator[Node]:
    """Yields a command's words, which for `[` are the leaves of an expression."""
    todo = node.children[::-1]
    while todo:
        child = todo.pop()
        is_expression = child.type.endswith("_expression") and child.type != "brace_expression"
        if is_expression or child.type == "command_name":
            todo += child.children[::-1]
        else:
            yield child


def _effect(descriptor: str, operator: str, target: Word) -> tuple[bool, str]:
    if operator in (">&", "<&") and target.text in ("1", "2", "-"):
        return False, ""
    if target.text.startswith(("/dev/tcp/", "/dev/udp/")):
        return True, "opens a connection"
    # After 1<file, a write to /dev/stdout opens that file again.
    reads = operator == "<" and descriptor in ("", "0")
    return not reads and target.text not in _HARMLESS_TARGETS, REDIRECTS
