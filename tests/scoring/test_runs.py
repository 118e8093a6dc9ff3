import json

import pytest

import radvqa
from radvqa.scoring.runs import RunFileError


def score_text(folder, run, references):
    (folder / "run.txt").write_bytes(run.encode())
    (folder / "references.txt").write_bytes(references.encode())
    return radvqa.score(folder / "run.txt", folder / "references.txt")


@pytest.mark.parametrize(
    ("references", "year"),
    [
        ("a|plane|which plane?|axial#transverse\nb|organ|which organ?|lung", 2019),
        ("a|axial#transverse\r\nb|lung\r\n", 2020),
        ("a|axial|transverse\nb|lung\n", 2021),
    ],
)
def test_reference_forms(tmp_path, references, year):
    result = score_text(tmp_path, "a|Transverse\nb|liver\n", references)
    assert (result.accuracy, result.bleu, result.year) == (0.5, 0.5, year)


def test_a_bad_run_names_its_line(tmp_path):
    with pytest.raises(RunFileError, match="line 2: the answer is empty"):
        score_text(tmp_path, "a|x\nb| \n", "a|x\nb|y\n")


def test_question_files_are_not_mistaken_for_references(tmp_path):
    with pytest.raises(radvqa.RadvqaError, match="not references"):
        score_text(tmp_path, "a|axial\n", "a|which plane?|axial\n")


@pytest.mark.parametrize("year", ["2020", "2021"])
def test_golden_totals(shared, year):
    folder = shared / "scoring" / year
    for name, totals in json.loads((folder / "totals.json").read_text())["runs"].items():
        result = radvqa.score(folder / name, folder / "reference.txt")
        assert (result.accuracy, result.bleu) == (totals["accuracy"], totals["bleu"])


@pytest.mark.parametrize("year", ["2020", "2021"])
def test_golden_validation(shared, tmp_path, year):
    for case in map(json.loads, (shared / "scoring" / year / "validation.jsonl").open(encoding="utf-8")):
        if case["outcome"] == "ok":
            result = score_text(tmp_path, case["run_file"], case["reference_file"])
            assert (result.accuracy, result.bleu) == (case["accuracy"], case["bleu"])
            continue
        with pytest.raises(RunFileError) as caught:
            score_text(tmp_path, case["run_file"], case["reference_file"])
        assert caught.value.fault == case["outcome"]
        assert case["line"] in (None, caught.value.line)
