"""Training: from data to a calibrated model, for any method."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from radvqa import __version__
from radvqa.arrays import Array, members, number, spaced
from radvqa.data.datasets import Data, Dataset, read
from radvqa.data.examples import Example, folded
from radvqa.data.pooling import Row, group, pool
from radvqa.data.survey import Scan, remember_places
from radvqa.data.tones import View
from radvqa.encoders.image import ImageEncoder, block_widths, features
from radvqa.encoders.presets import choose_encoders, choose_text_encoder
from radvqa.encoders.text import TextEncoder
from radvqa.errors import RadvqaError
from radvqa.files import StrPath
from radvqa.methods import method_named
from radvqa.methods.contract import HeldOut, Inputs, Lesson
from radvqa.methods.settings import configure
from radvqa.model import calibration
from radvqa.model.card import Family, Summary, credit
from radvqa.model.cases import CaseBank
from radvqa.model.everyday import EVERYDAY_QUESTIONS
from radvqa.model.folder import check_destination
from radvqa.model.model import Model
from radvqa.model.questions import QuestionBank, Text, tally
from radvqa.model.space import ImageSpace
from radvqa.parallel import rank
from radvqa.progress import log
from radvqa.scoring.metrics import is_correct

SHAREABLE_WIDTH = 256
MOST_DECLINED_QUESTIONS = 4000
BASELINE_FOLDS = 5


def train(
    *data: Data,
    out: StrPath | None = None,
    method: str = "kernel",
    val: Data | None = None,
    train_only: bool = False,
    exclude: Data | None = None,
    images: StrPath | None = None,
    language: str = "en",
    recipe: str | None = None,
    config: StrPath | None = None,
    preset: str | None = None,
    encoders: Sequence[str] = (),
    text_encoder: str | None = None,
    target_accuracy: float = 0.9,
    shareable: bool = False,
    seed: int = 0,
    frame: int | None = None,
    window: tuple[float, float] | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Model:
    """Learn from the train and val splits of `data`, and save to `out` if given. `settings` override the recipe's."""
    kind = method_named(method)
    chosen = configure(kind.recipes, recipe, config, settings)
    calibration.checked_target(target_accuracy)
    if seed < 0:
        raise RadvqaError(f"The seed must not be negative, but is {seed}.")
    if out is not None:
        check_destination(Path(out), overwrite=overwrite)
    datasets = _read_all(data, val, images, language)
    held = {"val", "test"} if train_only else {"test"}
    offered = [_learnable(dataset, held) for dataset in datasets]
    excluded = None if exclude is None else read(exclude, images=images, language=language)
    rows = pool(datasets, kind.choose(offered, chosen), View(frame, window), held, excluded)
    if len({row.scan.digest for row in rows}) < 2:
        raise RadvqaError("Training needs questions about at least two different images, so that one can be held out.")
    remember_places([row.scan for row in rows])

    seeing = choose_encoders(encoders, preset or ("default" if kind.reads_image_vectors else "small"))
    reading = choose_text_encoder(text_encoder)
    text, groups = Text.of([row.example for row in rows]), group(rows)
    bank = QuestionBank.fit(text, reading.encode(text.questions), groups, _declined(offered, text, reading))
    scans = list({row.scan.digest: row.scan for row in rows}.values())
    space, image_vectors, distances = _see(scans, seeing, shareable)
    inputs = Inputs(
        scans,
        image_vectors,
        text.questions,
        bank.vectors,
        bank.families,
        allowed=[bank.allowed(question) for question in text.questions],
        image_index=number(row.scan.digest for row in rows)[1],
        question_index=text.question_index,
    )
    with tempfile.TemporaryDirectory(prefix="radvqa-") as scratch:
        workspace = Path(scratch) if out is None else Path(f"{Path(out).resolve()}.training")
        lesson = Lesson(inputs, text.answers, text.labels, groups, seed, workspace, shareable)
        fitted, held_out = kind.fit(lesson, chosen)

    correct = np.array(
        [is_correct(r[0][0], rows[at].example.answers) for at, r in zip(held_out.rows, held_out.rankings)]
    )
    held_families = inputs.families[inputs.question_index[held_out.rows]]
    summary = Summary(
        radvqa_version=__version__,
        method=method,
        settings={key: _portable(value) for key, value in vars(chosen).items()},
        encoders=[encoder.weights.name for encoder in seeing] + [reading.weights.name],
        seed=seed,
        data=[_credit(dataset) for dataset in datasets],
        splits=sorted({row.example.split or "train" for row in rows}),
        rows=len(rows),
        images=len(inputs.images),
        answers=len(lesson.answers),
        accuracy=_mean(correct),
        question_only=_mean(_question_only(bank, lesson, held_out, rows)),
        target_accuracy=target_accuracy,
        shareable=shareable,
    )
    texts = [] if shareable else text.question_spellings
    model = Model(
        summary=summary,
        families=_describe_families(bank, text.question_index, texts, correct, held_families),
        image_encoders=seeing,
        text_encoder=reading,
        space=space,
        questions=bank,
        question_texts=texts,
        cases=CaseBank.fit(lesson, scans, distances),
        method=fitted,
        calibration=_calibrate(lesson, held_out, correct, held_families),
    )
    if out is not None and rank() == 0:
        model.save(out, overwrite=overwrite)
        for checkpoint in workspace.glob("*.checkpoint"):
            checkpoint.unlink()
    return model


def _read_all(data: Sequence[Data], val: Data | None, images: StrPath | None, language: str) -> list[Dataset]:
    if not data:
        raise RadvqaError("Name at least one data set or table to train on.")
    datasets = [read(each, images=images, language=language) for each in data]
    if val is not None:
        extra = read(val, images=images, language=language)
        has_val = any(example.split == "val" for example in extra.examples)
        rows = [
            replace(e, split="val") for e in extra.examples if e.split == "val" or (not has_val and e.split != "test")
        ]
        datasets[0] = Dataset(datasets[0].name, [*datasets[0].examples, *rows])
    return datasets


def _learnable(dataset: Dataset, held: set[str]) -> list[Example]:
    offered = [example for example in dataset.examples if example.split not in held]
    answered = [example for example in offered if example.answers]
    if not answered:
        cause = "needs an answer column, with answers in it" if offered else "has no rows outside its held-out splits"
        raise RadvqaError(f"{dataset.name} has nothing to learn from: it {cause}.")
    if blank := [example.place for example in offered if not example.answers]:
        log.warning(f"Left out {len(blank)} row(s) with no answer: {'; '.join(blank[:5])}{' ...' * (len(blank) > 5)}")
    return answered


def _see(scans: list[Scan], encoders: list[ImageEncoder], shareable: bool) -> tuple[ImageSpace, Array, Array]:
    widths, raw = block_widths(encoders), features(scans, encoders)
    space = ImageSpace.fit(raw, widths)
    space = space.reduced(raw, SHAREABLE_WIDTH) if shareable else space
    return space, *space.embed(raw)


def _declined(offered: list[list[Example]], learnt: Text, reading: TextEncoder) -> Array:
    left = sorted({folded(example.question) for examples in offered for example in examples} - set(learnt.questions))
    return reading.encode([*EVERYDAY_QUESTIONS, *(left[at] for at in spaced(len(left), MOST_DECLINED_QUESTIONS))])


def _question_only(bank: QuestionBank, lesson: Lesson, held_out: HeldOut, rows: list[Row]) -> Array:
    """Whether the baseline gets each held-out row right, when it too has not seen that row's group."""
    inputs, folds, held, correct = lesson.inputs, lesson.groups % BASELINE_FOLDS, np.array(held_out.rows, np.intp), []
    for some in (held[each] for each in members(folds[held])):
        rest = folds != folds[some[0]]
        asked, position = np.unique(inputs.question_index[some], return_inverse=True)
        counts = tally(inputs.question_index[rest], lesson.labels[rest])
        guesses = bank.guess([inputs.questions[at] for at in asked], inputs.question_vectors[asked], counts)
        correct += [is_correct(guesses[at], rows[row].example.answers) for row, at in zip(some, position)]
    return np.array(correct)


def _calibrate(lesson: Lesson, held_out: HeldOut, correct: Array, families: Array) -> calibration.Calibration | None:
    groups = len(np.unique(lesson.groups[held_out.rows]))
    if len(correct) >= calibration.FEWEST_ROWS and groups >= calibration.FEWEST_GROUPS:
        return calibration.Calibration.fit(held_out.rankings, correct, families, lesson.inputs.families.max() + 1)
    log.warning(
        f"Too little data to calibrate: {len(correct)} held-out rows from {groups} images or cases, where "
        f"{calibration.FEWEST_ROWS} from {calibration.FEWEST_GROUPS} are needed. Every answer will be 'not sure'."
    )
    return None


def _describe_families(bank: QuestionBank, asked: Array, texts: list[str], correct: Array, held: Array) -> list[Family]:
    return [
        Family(
            bank.family_name(family),
            len(rows),
            accuracy=_mean(correct[held == family]),
            example=texts[np.bincount(asked[rows]).argmax()] if texts else "",
        )
        for family, rows in enumerate(members(bank.families[asked]))
    ]


def _credit(dataset: Dataset) -> str:
    clues = {example.file.name for example in dataset.examples if example.file} | {dataset.examples[0].image_name}
    return credit(dataset.name, clues)


def _portable(setting: Any) -> Any:
    """A setting as the model folder may record it: of a path, only the last part."""
    if isinstance(setting, tuple):
        return [_portable(each) for each in setting]
    is_path = isinstance(setting, str) and (Path(setting).exists() or Path(setting.rsplit("@", 1)[0]).exists())
    return Path(setting).name if is_path else setting


def _mean(correct: Array) -> float | None:
    return round(float(correct.mean()), 4) if len(correct) else None
