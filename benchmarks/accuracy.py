"""The default method on every data set, from the feature cache, to judge an idea against a saved run.

Run it with --save FILE, make a change, and run it with --against FILE. No test split is read.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import radvqa
from benchmarks.common import parser, table
from radvqa._util.arrays import Array, factorize
from radvqa.analysis.formatting import points
from radvqa.scoring.statistics import interval

Split = tuple[list[radvqa.Example], list[radvqa.Example]]


@dataclass(frozen=True)
class Trial:
    name: str
    splits: list[Split]
    is_headline: bool = True  # each data set has one


@dataclass(frozen=True)
class Pooled:
    """Every split's held-out rows together."""

    correct: Array
    question_only: Array
    images: Array

    @classmethod
    def of(cls, splits: list[Split], train: Callable[[list[radvqa.Example]], radvqa.Model]) -> Pooled:
        runs = [radvqa.evaluate(held, train(rest), split="all") for rest, held in splits]
        return cls(
            np.concatenate([run.correct for run in runs]).astype(float),
            np.concatenate([run.question_only for run in runs]).astype(float),
            np.array([row.record.digest for run in runs for row in run.scored]),
        )

    def accuracy(self, less: Array | float = 0) -> str:
        """With its interval, which is paired if `less` has another run's result for each row."""
        values = self.correct - less
        return "{} ({} to {})".format(*map(points, (values.mean(), *interval(values, self.images))))


def folds(examples: list[radvqa.Example], groups: list[object], count: int) -> list[Split]:
    distinct, index = factorize(groups)
    fold = np.random.default_rng(0).permutation(len(distinct))[index] % count
    return [
        ([e for e, own in zip(examples, fold) if own != held], [e for e, own in zip(examples, fold) if own == held])
        for held in range(count)
    ]


def trials(data: Path) -> Iterator[Trial]:
    for name, folder in (("VQA-Med 2019", "vqa-med-2019"), ("SLAKE", "slake")):
        dataset = radvqa.read(data / folder)
        train, val = ([each for each in dataset.select(split)[1] if each.answers] for split in ("train", "val"))
        yield Trial(f"{name}, validation", [(train, val)])
        by_image = folds(train, [each.image for each in train], 3)
        yield Trial(f"{name}, training split, 3 folds by image", by_image, is_headline=False)
    train = radvqa.read(data / "vqa-rad").select("train")[1]
    records = json.loads((data / "vqa-rad" / "VQA_RAD Dataset Public.json").read_bytes())
    rephrasings = [records[each.line - 1]["qid_linked_id"] for each in train]
    yield Trial("VQA-RAD, 1,797 rows, 10 folds with rephrasings together", folds(train, rephrasings, 10))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--preset")
    arguments.add_argument("--encoder", action="append", default=[])
    arguments.add_argument("--save", type=Path)
    arguments.add_argument("--against", type=Path)
    options = arguments.parse_args()
    earlier = json.loads(options.against.read_text()) if options.against else {}
    rows, results = [], dict[str, Any]()
    for trial in trials(options.data):
        run = Pooled.of(trial.splits, partial(radvqa.train, preset=options.preset, encoders=options.encoder))
        change = run.accuracy(np.array(earlier[trial.name])) if trial.name in earlier else "–"
        baseline = run.question_only
        rows.append((trial.name, run.accuracy(), points(baseline.mean()), run.accuracy(baseline), change))
        results[trial.name] = run.correct.tolist()
    table(("Data", "Accuracy", "Question only", "Gain from the image", "Against the saved run"), rows)
    if options.save:
        options.save.write_text(json.dumps(results))


if __name__ == "__main__":
    main()
