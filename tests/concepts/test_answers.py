from dataclasses import replace

import numpy as np
import pytest
from starlette.testclient import TestClient

import radvqa
from radvqa.server.app import create_app
from tests.phantoms import MASS, PLANE, PLANES, as_flags, write_cases


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    return radvqa.read(write_cases(tmp_path_factory.mktemp("more"), 240, seed=3)).examples


@pytest.fixture(scope="module")
def with_mass(cases):
    return cases.parent / "scan108.png"  # axial


def stated(model, image, question):
    answer = model.ask(image, question)
    return None if answer.abstained else answer.answer


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Mass?", "yes"),
        ("can you see a lump on this scan", "yes"),
        ("Is the patient free of masses?", "no"),
        ("Is this transverse?", "yes"),
        ("Is this anything but axial?", "no"),
        ("Is this saggital?", "no"),
        ("Coronal or axial?", "axial"),
        ("Slice orientation, please", "axial"),
    ],
)
def test_any_wording_gets_the_one_reading(model, with_mass, question, expected):
    assert stated(model, with_mass, question) == expected


def test_opposite_questions_never_agree(model, cases):
    for image in sorted(cases.parent.glob("scan1??.png")):
        plain, opposite = model.ask(image, MASS), model.ask(image, "Is there no mass?")
        assert plain.abstained == opposite.abstained
        assert plain.abstained or {plain.answer, opposite.answer} == {"yes", "no"}
        assert sum(each.score for each in opposite.candidates) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        ("Is there tuberculosis?", "never learnt about tuberculosis. It can answer: Is there mass?"),
        ("Is there a mass in the liver?", "never learnt about liver mass"),
        ("Is there a left mass?", "It can say this much: mass"),
        ("Is there a cyst?", "too few examples of cyst"),
        ("Is this normal?", "too few examples of abnormality"),
        ("Sagittal or coronal?", "neither option. It can say this much: axial"),
        ("Is there a mass on this coronal image?", "is not coronal, but axial"),
        ("Isn't there a mass?", "what a yes would mean"),
        ("What plane is the mass in?", "never learnt a question about mass"),
    ],
)
def test_a_refusal_gives_the_true_reason(model, with_mass, question, reason):
    assert reason in model.ask(with_mass, question).reason


def test_a_rare_finding_that_it_cannot_see_is_never_denied(rows, tiny):
    random, films = np.random.default_rng(0), [row for row in rows if row.question == MASS]
    asked = [
        replace(film, question=f"Is there {finding}?", answers=("yes" if random.random() < 0.06 else "no",))
        for finding in ("pneumothorax", "zebra stripe", "a nodule")
        for film in films
    ]
    model = radvqa.train(asked, **tiny)
    results = radvqa.evaluate(asked, model).as_dict()
    assert (results["coverage"], results["beats_question_only"]) == (0, False)
    assert "no better than the question alone" in results["warnings"][-1]
    assert "cannot tell images with pneumothorax" in model.ask(films[0].image, "PTX?").reason


def test_an_answer_that_never_varies_is_never_stated(rows, tiny):
    films = [row for row in rows if row.question == MASS]
    always = {"Is there a heart?": "yes", "What colour is air?": "black"}
    model = radvqa.train([replace(film, question=q, answers=(a,)) for q, a in always.items() for film in films], **tiny)
    assert [stated(model, films[0].image, question) for question in always] == [None, None]


@pytest.fixture(scope="module")
def two_regions(rows, tiny):
    """The axial phantoms stand for heads and the others for chests. Only chests are asked about masses."""
    planes = {row.image: row.answers[0] for row in rows if row.question == PLANE}
    region = [
        replace(row, question="Which body part?", answers=("head" if row.answers == ("axial",) else "chest",))
        for row in rows
        if row.question == PLANE
    ]
    masses = [
        replace(row, question="Is there a lung mass?")
        for row in rows
        if row.question == MASS and planes[row.image] != "axial"
    ]
    return radvqa.train([*region, *masses], **tiny)


def test_a_finding_is_stated_only_on_the_kind_of_image_that_taught_it(two_regions, cases, with_mass):
    chest = cases.parent / "scan100.png"
    assert [stated(two_regions, chest, each) for each in ("Pulmonary mass?", "Any mass?")] == ["yes", "yes"]
    assert two_regions.ask(with_mass, "Is there a lung mass?").reason.startswith("the lung is not in this image")
    # Of the 80 chests, a few are borderline, and how the features are rounded decides which.
    scans = cases.parent.glob("scan*.png")
    chests = [scan for scan in scans if stated(two_regions, scan, "Is this the chest?") == "yes"]
    assert len(chests) > 60
    for scan in chests:
        assert two_regions.ask(scan, "Is the brain normal?").reason.startswith("the brain is not in this image")


def test_a_concept_with_too_few_examples_borrows_no_confidence_from_another_question(two_regions, model, with_mass):
    for answer in (two_regions.ask(with_mass, "Is this the head?"), model.ask(with_mass, "Is there a cyst?")):
        assert "too few examples" in answer.reason
        assert (answer.unfamiliar, answer.confidence) == (True, 0)


def test_a_users_own_word_is_a_concept_and_a_vocabulary_gives_it_other_names(rows, tiny, with_mass, tmp_path):
    (tmp_path / "ours.toml").write_text('[finding]\nblob.also = "white spot"')
    asked = [replace(row, question="Blob?") for row in rows if row.question == MASS]
    plain = radvqa.train(asked, **tiny)
    assert [stated(plain, with_mass, q) for q in ("blob", "Is it free of blobs?", "White spot?")] == ["yes", "no", None]
    radvqa.train(asked, out=tmp_path / "m", vocabulary=tmp_path / "ours.toml", **tiny)
    assert stated(radvqa.load(tmp_path / "m"), with_mass, "Any white spots?") == "yes"


def test_where_the_exact_answer_is_unsure_it_gives_the_coarser_one(rows, tiny):
    names = {"axial": ["mr - t1", "mr - t2"], "coronal": ["ct"], "sagittal": ["xr - plain film"]}
    random, planes = np.random.default_rng(0), [row for row in rows if row.question == PLANE]
    asked = [
        replace(row, question="What modality?", answers=(str(random.choice(names[row.answers[0]])),)) for row in planes
    ]
    model = radvqa.train(asked, target_accuracy=0.95, **tiny)
    withheld = [
        row.answer for row in model.predict(asked, split="test") if row.answer.abstained and "mr" in row.answer.answer
    ]
    assert len(withheld) > 8
    assert np.mean([answer.coarser == "MRI" for answer in withheld]) > 0.8


def test_a_table_in_chinese_trains_and_answers(rows, tiny, with_mass):
    chinese = dict(zip(PLANES, ("横断面", "冠状面", "矢状面")))
    asked = [
        replace(row, question="这是什么平面?", answers=(chinese[row.answers[0]],))
        for row in rows
        if row.question == PLANE
    ]
    model = radvqa.train(asked, **tiny)
    assert [stated(model, with_mass, each) for each in ("这是什么平面?", "这是什么器官?")] == ["横断面", None]


def test_every_interface_shows_what_it_can_answer(model, cases, cli, tiny, tmp_path):
    printed = cli("train", cases, "--out", tmp_path / "m", *as_flags(tiny)).stdout
    assert all("mass" in text and "With: right / wrong" in text for text in (printed, model.card))
    served = TestClient(create_app(model), "http://localhost").get("/v1/model").json()["concepts"]
    assert next(each for each in served if each["concept"] == "mass")["present_right"] > 0.8
    results = radvqa.evaluate(cases, model).as_dict()
    assert results["by_concept"]["mass"]["present"]["right"] >= 10
    assert (results["consistency"]["reworded_same"], results["consistency"]["opposite_same"]) == (1, 0)
