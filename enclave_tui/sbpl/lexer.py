"""A Pygments lexer for Seatbelt profiles.

Each pattern takes all that it scans, so any input is read in linear time.
"""

from pygments.lexer import RegexLexer, bygroups, default
from pygments.token import (
    Comment,
    Error,
    Generic,
    Keyword,
    Name,
    Number,
    Punctuation,
    String,
    Whitespace,
)

# Styles colour these two green and red.
ALLOW = Generic.Inserted
DENY = Generic.Deleted
OPERATION = Name.Class
FILTER = Name.Function
MODIFIER = Name.Decorator
PARAMETER = Name.Variable

_WORD = r"""[^\s()"';`,]"""
_END = rf"(?!{_WORD})"
_FORMS = (
    "version|import|debug|define|define-macro|macro|lambda|let|let\\*|letrec|if|cond|case|else"
    "|when|unless|and|or|begin|do|set!|quote|quasiquote|with-filter"
)
_FUNCTIONS = (
    "apply|append|car|cdr|cons|defined\\?|eq\\?|equal\\?|eval|for-each|length|list|map|member"
    "|not|null\\?|number->string|regex-quote|reverse|substring|string[-=?][a-z>?=-]*"
)
_OPERATIONS = (
    "default|signal|pseudo-tty|lsopen|appleevent-send|job-creation|authorization-right-obtain"
    "|distributed-notification-post|dynamic-code-generation|hid-control|socket-ioctl"
    "|(?:darwin|device|file|fs|generic|iokit|ipc|mach|managed|network|nvram|process|socket"
    "|syscall|sysctl|system|user)[a-z-]*\\*?"
)


class SeatbeltLexer(RegexLexer):
    """Apple's Sandbox Profile Language, a dialect of Scheme."""

    name = "Seatbelt"
    aliases = ["sbpl", "seatbelt"]  # noqa: RUF012
    filenames = ["*.sb", "*.sbpl"]  # noqa: RUF012

    tokens = {  # noqa: RUF012
        "root": [
            (r"\s+", Whitespace),
            (r";[^\n]*", Comment.Single),
            (r"#\|[\s\S]*?(?:\|#|\Z)", Comment.Multiline),
            (r"(\()(\s*)", bygroups(Punctuation, Whitespace), "head"),  # type: ignore[no-untyped-call]
            (r"\)|,@|['`,]", Punctuation),
            (r'#"[^"]*"?', String.Regex),
            (r'"(?>(?:[^"\\]+|\\[\s\S]?)*)"?', String.Double),
            (rf"#\\[\s\S]{_WORD}*", String.Char),
            (rf"#[tf]{_END}", Keyword.Constant),
            (rf"(?:-?[0-9]++|#[xodb][0-9a-fA-F]++){_END}", Number),
            (rf"(?:{_OPERATIONS}){_END}", OPERATION),
            (rf"else{_END}", Keyword),
            (rf"[A-Z][A-Z0-9_-]*+{_END}", Name.Constant),
            (rf"{_WORD}+", Name),
            (r".", Error),
        ],
        # The first word of a list says what the list is.
        "head": [
            (rf"allow{_END}", ALLOW, "#pop"),
            (rf"deny{_END}", DENY, "#pop"),
            (rf'param{_END}[ \t]*+(?:"[^"\\\n]*+")?', PARAMETER, "#pop"),
            (rf"with{_END}[ \t]*+{_WORD}*", MODIFIER, "#pop"),
            (rf"(?:{_FORMS}){_END}", Keyword, "#pop"),
            (rf"(?:{_FUNCTIONS}){_END}", Name.Builtin, "#pop"),
            (rf"[a-zA-Z_]{_WORD}*", FILTER, "#pop"),
            default("#pop"),
        ],
    }
