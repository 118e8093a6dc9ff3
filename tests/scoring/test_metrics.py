import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radvqa.scoring.metrics import bleu, is_correct, normalise
from radvqa.scoring.statistics import calibration_error, interval, risk_coverage


@pytest.mark.parametrize(
    ("answer", "normal"),
    [
        ("X-Ray", "x ray"),
        ("x-ray - chest", "xray chest"),
        ("1,000-fold", "1000fold"),
        ("The two cysts.", "2 cysts"),
        ("2.5 cm", "2.5 cm"),
        ("None", "0"),
        ("isnt\u00a0seen", "isn't seen"),
        ("." * 33, "."),
    ],
)
def test_normalisation(answer, normal):
    assert normalise(answer) == normal


@pytest.mark.parametrize(
    ("candidate", "expected"),
    [("pulmonary edema", 0.8409), ("embolism", 0.3679), ("embolism pulmonary", 1), ("cyst", 0), ("no", 0)],
)
def test_legacy_bleu(candidate, expected):
    assert bleu(candidate, ["pulmonary embolism"]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("year", ["2020", "2021"])
def test_golden_pairs(shared, year):
    pairs = [json.loads(line) for line in (shared / "scoring" / year / "pairs.jsonl").open(encoding="utf-8")]
    assert len(pairs) == 150
    for pair in pairs:
        assert is_correct(pair["candidate"], pair["references"]) == pair["accuracy"], pair
        assert bleu(pair["candidate"], pair["references"]) == pytest.approx(pair["bleu"], abs=1e-9), pair


@given(st.text(), st.text())
def test_bleu_is_a_fraction_and_more_references_never_hurt(candidate, reference):
    assert 0 <= bleu(candidate, [reference]) <= bleu(candidate, [reference, candidate]) == 1


@given(st.text("abc xyz-,.1").map(str.strip))
def test_an_answer_matches_itself_in_any_case(answer):
    assert is_correct(answer.upper(), [answer])


def test_repeating_an_images_questions_does_not_narrow_the_interval():
    correct, images = np.arange(100) % 2, np.arange(100)
    assert interval(correct, images) == pytest.approx((0.4, 0.6), abs=0.015)
    assert interval(correct.repeat(9), images.repeat(9)) == pytest.approx(interval(correct, images))


def test_calibration_measures():
    confidence, correct = np.array([0.95, 0.95, 0.25, 0.25]), np.array([1, 0, 0, 0])
    assert calibration_error(confidence, correct) == pytest.approx(0.35)
    assert risk_coverage(confidence, correct)[1] == pytest.approx([0, 1 / 2, 2 / 3, 3 / 4])
