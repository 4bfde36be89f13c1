"""Finds mistakes in a profile. An error stops it from compiling; a warning is a likely surprise."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

from enclave_tui.base.spelling import fold
from enclave_tui.sbpl import patterns
from enclave_tui.sbpl.areas import can_match
from enclave_tui.sbpl.evaluate import Evaluator, Folder
from enclave_tui.sbpl.hazards import ProfileChecks
from enclave_tui.sbpl.matching import compare, stem
from enclave_tui.sbpl.model import Filter, Finding, Profile, ProfileError, Rule, finding

_LINKS = ("/etc", "/tmp", "/var")
_FIRMLINK = "/System/Volumes/Data"


def lint(
    text: str,
    params: Mapping[str, str] | None = None,
    *,
    folder: Folder = None,
    secrets: Iterable[str] = (),
    sockets: Iterable[str] = (),
    final: bool = False,
    generated: bool = False,
    resolved: Iterable[str] = (),
    appended: Sequence[Rule] = (),
) -> list[Finding]:
    """Returns the profile's findings, in order of position.

    `secrets` and `sockets` are resolved paths that should be out of reach. An unset parameter is a
    warning, as the file may get it elsewhere, unless `final` says that `params` is all there is.
    `generated` says that its paths were resolved on this machine, where /tmp may be no link;
    `resolved` says so of some. The `appended` rules count, but aren't checked.
    """
    params = params or {}
    evaluator = Evaluator(params, folder, forgiving=True)
    try:
        profile = evaluator.evaluate(text)
    except ProfileError as error:
        findings = [*evaluator.findings, error.finding]
    else:
        real = _LINKS if generated else (*params.values(), *resolved)
        findings = [*profile.findings, *_dead_filters(profile, real)]
        # Rules lost to an error would make the rest look worse than they are.
        if not any(each.severity == "error" for each in findings):
            findings += ProfileChecks(profile, appended).find(secrets, sockets)
    if final:
        findings = [
            each._replace(severity="error") if each.code == "unset-parameter" else each
            for each in findings
        ]
    return sorted(set(findings))


def _dead_filters(profile: Profile, resolved_here: Iterable[str]) -> Iterator[Finding]:
    leaves = {
        (rule.allow, leaf) for rule in profile.rules if rule.filter for leaf in rule.filter.leaves()
    }
    starts = {(allow, fold(stem(leaf))) for allow, leaf in leaves if leaf.is_path}
    # Folders that /etc, /tmp or /var lead to without a link, as they do on Linux.
    real = [path for path in resolved_here if _is_real(path)]
    for allow, leaf in leaves:
        is_pattern = leaf.kind == "regex" and patterns.spelling(leaf.text) is None
        if is_pattern and (reason := patterns.problem(leaf.text)):
            yield finding(leaf.place, "error", "regex", f"fix this regex: {reason[:200]}")
            continue
        if not leaf.is_path:
            continue
        start, kind = stem(leaf), "prefix" if leaf.kind == "regex" else leaf.kind
        resolved = _resolved_spelling(leaf, start)
        if resolved:
            # Giving both spellings is harmless.
            if (allow, fold(resolved)) in starts or _comes_from(real, start):
                continue
            problem = f"Seatbelt sees paths with their links resolved; write {resolved}"
        elif can_match(kind, start or "/") and (start or kind != "literal"):
            continue
        elif start.startswith("/"):
            problem = f"Seatbelt sees only tidy paths; write /{os.path.normpath(start).lstrip('/')}"
        elif start.startswith(("~", "$")):
            problem = 'nothing expands it; write (string-append (param "HOME") "/…")'
        else:
            problem = "Seatbelt sees full paths; start it with /"
        message = f"{leaf.describe()[:200]} never matches: {problem}"
        yield finding(leaf.place, "warning", "never-matches", message)


def _resolved_spelling(leaf: Filter, start: str) -> str | None:
    """Returns the path that a Mac reports for one that the filter spells through a link."""
    if compare("subpath", f"{_FIRMLINK}/Users", start) and leaf.kind != "literal":
        return start.removeprefix(_FIRMLINK)
    for link in _LINKS:
        # A literal for the link itself does match, and is needed to follow it.
        if start.startswith(link + "/") or (start == link and leaf.kind != "literal"):
            return "/private" + start
    return None


def _is_real(path: str) -> bool:
    return path.startswith(_LINKS) and "\0" not in path and os.path.realpath(path) == path


def _comes_from(real: list[str], start: str) -> bool:
    return any(
        compare("subpath", path, start) or (start not in _LINKS and compare("subpath", start, path))
        for path in real
    )
