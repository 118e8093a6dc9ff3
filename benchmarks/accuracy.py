"""The default method on every data set, from the feature cache, to judge an idea against a saved run.

Run it with --save FILE, make a change, and run it with --against FILE. No test split is read.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import radvqa
from benchmarks.common import parser, table
from radvqa._util.arrays import Array, factorize
from radvqa.analysis.formatting import points
from radvqa.scoring.statistics import interval

Split = tuple[list[radvqa.Example], list[radvqa.Example]]


def folds(examples: list[radvqa.Example], groups: list[object], count: int) -> list[Split]:
    distinct, index = factorize(groups)
    fold = np.random.default_rng(0).permutation(len(distinct))[index] % count
    return [
        ([e for e, own in zip(examples, fold) if own != held], [e for e, own in zip(examples, fold) if own == held])
        for held in range(count)
    ]


def trials(data: Path) -> Iterator[tuple[str, list[Split]]]:
    for name, folder in (("VQA-Med 2019", "vqa-med-2019"), ("SLAKE", "slake")):
        dataset = radvqa.read(data / folder)
        train, val = ([each for each in dataset.select(split)[1] if each.answers] for split in ("train", "val"))
        yield f"{name}, validation", [(train, val)]
        yield f"{name}, training split, 3 folds by image", folds(train, [each.image for each in train], 3)
    train = radvqa.read(data / "vqa-rad").select("train")[1]
    records = json.loads((data / "vqa-rad" / "VQA_RAD Dataset Public.json").read_bytes())
    rephrasings = [records[each.line - 1]["qid_linked_id"] for each in train]
    yield "VQA-RAD, 1,797 rows, 10 folds with rephrasings together", folds(train, rephrasings, 10)


def stated(values: Array, images: Array) -> str:
    return "{} ({} to {})".format(*map(points, (values.mean(), *interval(values, images))))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--preset")
    arguments.add_argument("--encoder", action="append", default=[])
    arguments.add_argument("--save", type=Path)
    arguments.add_argument("--against", type=Path)
    options = arguments.parse_args()
    earlier = json.loads(options.against.read_text()) if options.against else {}
    rows, results = [], dict[str, Any]()
    for name, splits in trials(options.data):
        runs = [
            radvqa.evaluate(held, radvqa.train(rest, preset=options.preset, encoders=options.encoder), split="all")
            for rest, held in splits
        ]
        correct = np.concatenate([run.correct for run in runs]).astype(float)
        baseline = np.concatenate([run.question_only for run in runs])
        images = np.array([row.record.digest for run in runs for row in run.scored])
        change = stated(correct - earlier[name], images) if name in earlier else "–"
        rows.append(
            (name, stated(correct, images), points(baseline.mean()), stated(correct - baseline, images), change)
        )
        results[name] = correct.tolist()
    table(("Data", "Accuracy", "Question only", "Gain from the image", "Against the saved run"), rows)
    if options.save:
        options.save.write_text(json.dumps(results))


if __name__ == "__main__":
    main()
