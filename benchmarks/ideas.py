"""What each part of the default method adds on the question sets, and what more might. No test split is read."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from unittest.mock import patch

import numpy as np

import radvqa
from benchmarks.accuracy import stated, trials
from benchmarks.common import parser, table
from radvqa.analysis.formatting import points

DEFAULT = "The default"


def variants(examples: list[radvqa.Example], chest: radvqa.Model, minutes: float) -> Iterator[tuple[str, radvqa.Model]]:
    yield DEFAULT, (model := radvqa.train(examples))
    yield "With chest films as `--base` (extra training data)", replace(model, base=chest)
    with patch("radvqa.training.deepening._tasks", return_value=[]):
        pooled_only = radvqa.train(examples) if model.depths.patch_readers else model
    yield "Without the patch head", pooled_only
    yield "Without that, or facts shared between wordings", replace(pooled_only, concepts=None)
    yield "`--preset fast`", radvqa.train(examples, preset="fast")
    yield f"`--preset best --minutes {minutes:g}`", radvqa.train(examples, preset="best", minutes=minutes)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--minutes", type=float, default=15, help="of fine-tuning, where there is anything to tune")
    options = arguments.parse_args()
    chest = radvqa.train(options.data / "findings/chest", boxes=options.data / "findings/chest/boxes.csv")
    for name, splits in trials(options.data):
        if "folds by image" in name:
            continue
        runs = defaultdict(list)
        for rest, held in splits:
            for idea, model in variants(rest, chest, options.minutes):
                runs[idea].append(radvqa.evaluate(held, model, split="all"))
        correct = {idea: np.concatenate([run.correct for run in own]).astype(float) for idea, own in runs.items()}
        correct["Question only"] = np.concatenate([run.question_only for run in runs[DEFAULT]]).astype(float)
        images = np.array([row.record.digest for run in runs[DEFAULT] for row in run.scored])
        table(
            (name, "Accuracy", "Against the default"),
            [(idea, points(own.mean()), stated(own - correct[DEFAULT], images)) for idea, own in correct.items()],
        )


if __name__ == "__main__":
    main()
