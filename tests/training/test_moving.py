"""Taking a model further: on top of another, and to another place."""

import json

import pytest

import radvqa
from radvqa.questions.parsing import plain_parser
from radvqa.trust.layering import _contradicts
from tests.phantoms import PLANE, as_flags


@pytest.fixture(scope="module")
def elsewhere(films):
    return films(60, 2, 70)[0], films(80, 3, 70)[0]


def test_a_shift_is_reported_and_calibrating_restores_the_promise(reader, elsewhere, cli, tmp_path):
    local, unseen = elsewhere
    before = radvqa.evaluate(unseen, reader).as_dict()
    assert before["shift"]["is_shifted"]
    assert "radvqa calibrate" in before["warnings"][0]
    reader.save(tmp_path / "old")
    assert "60 cases" in cli("calibrate", local, "--model", tmp_path / "old", "--out", tmp_path / "new").stdout
    after = radvqa.evaluate(unseen, tmp_path / "new").as_dict()
    assert not after["shift"]["is_shifted"]
    assert after["by_concept"]["nodule"]["present"]["right"] > before["by_concept"]["nodule"]["present"]["right"]
    assert all(side["wrong"] <= 0.15 * side["questions"] for side in after["by_concept"]["nodule"].values())


def test_what_the_local_cases_do_not_cover_is_no_longer_stated(reader, elsewhere):
    local = radvqa.read(elsewhere[0], labels=["findings"]).examples
    normal = {row.image for row in local if row.answers == ("No Finding",)}
    calibrated = radvqa.calibrate([row for row in local if row.image in normal], reader)
    for question in ("Is there a nodule?", "What is the grade?"):
        assert "too few local" in calibrated.ask(min(normal), question).reason


def test_calibrating_refuses_the_cases_that_it_learnt_from(reader, taught):
    with pytest.raises(radvqa.RadvqaError, match="new to the model, and has 0"):
        radvqa.calibrate(taught[0], reader)


def test_a_model_on_a_base_answers_for_both(model, model_folder, cases, fresh, tiny, cli, tmp_path):
    cli("train", fresh[0], "--base", model_folder, "--out", tmp_path / "m", *as_flags(tiny))
    both, alone = radvqa.load(tmp_path / "m"), radvqa.train(fresh[0], **tiny)
    planes = [row for row in radvqa.read(cases).examples if row.question == PLANE and row.split == "test"]
    for rows, single in ((planes, model), (fresh[0], alone)):
        ours, theirs = ([(row.answer.answer, row.answer.abstained) for row in m.predict(rows)] for m in (both, single))
        assert ours == theirs
    assert {"nodule", "axial"} <= {ability.concept for ability in both.abilities}
    assert json.loads((tmp_path / "m" / "config.json").read_text())["base"]


def test_a_shareable_model_takes_no_private_base(model, cases, tiny):
    with pytest.raises(radvqa.RadvqaError, match="base must be shareable"):
        radvqa.train(cases, base=model, shareable=True, **tiny)


def test_a_base_overrules_only_what_it_contradicts():
    alike = [("frontal", "PA"), ("axial", "Transverse Plane"), ("chest", "Lung"), ("AP", "Coronal Plane")]
    pairs = [*alike, ("lateral", "AP"), ("AP", "Sagittal Plane"), ("yes", "No")]
    assert [_contradicts(*pair, plain_parser()) for pair in pairs] == [False] * 4 + [True] * 3
