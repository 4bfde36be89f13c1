"""Real profiles, and verdicts from real Macs, in the folder that ENCLAVE_SBPL_REFERENCE names."""

import csv
import json
import os
from pathlib import Path

import pytest

from enclave_tui.sbpl.decide import Decider
from enclave_tui.sbpl.evaluate import evaluate
from enclave_tui.sbpl.lint import lint
from enclave_tui.sbpl.reader import read
from enclave_tui.sbpl.summary import Summary

if not os.environ.get("ENCLAVE_SBPL_REFERENCE"):
    pytest.skip("ENCLAVE_SBPL_REFERENCE is not set", allow_module_level=True)

REFERENCE = Path(os.environ["ENCLAVE_SBPL_REFERENCE"]).resolve()
CORPUS = REFERENCE / "corpus"


def rows(path):
    lines = path.read_text().splitlines()
    return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


SOURCES = rows(CORPUS / "SOURCES.tsv")
COMPLETE = [row for row in SOURCES if row["kind"] == "complete"]


@pytest.mark.parametrize("row", rows(REFERENCE / "verdicts.tsv"), ids=lambda row: row["operation"])
def test_verdict_agrees(row):
    appended = [(CORPUS / name).read_text() for name in row["append_corpus_files"].split()]
    profile = evaluate("\n".join([row["profile"], *appended]), json.loads(row["params"]))
    assert (
        Decider(profile).decide(row["operation"], row["resolved_path"]).verdict == row["expected"]
    )


@pytest.mark.parametrize("row", SOURCES, ids=lambda row: row["file"])
def test_file_reads(row):
    text = (CORPUS / row["file"]).read_text()
    has_code = any(line.strip()[:1] not in ("", ";") for line in text.splitlines())
    assert bool(read(text, [])) == has_code


@pytest.mark.parametrize("row", COMPLETE, ids=lambda row: row["file"])
def test_complete_profile_has_no_error_with_or_without_parameters(row):
    path = CORPUS / row["file"]
    # A sibling that the profile imports may need parameters of its own.
    family = [each for each in SOURCES if Path(each["file"]).parent.name == path.parent.name]
    params = {name: f"/Users/ann/{name}" for each in family for name in each["params"].split()}
    if "COMMON_SB" in params:
        params["COMMON_SB"] = str(path.with_name("common.sb"))
    for given in (params, {}, {"HOME": "/Users/ann", "WORKDIR": "/Users/ann/shop"}):
        findings = lint(path.read_text(), given, folder=path.parent)
        assert [each for each in findings if each.severity == "error"] == []
    assert Summary(evaluate(path.read_text(), params, folder=path.parent)).lines()
