"""What each part of the default method adds on the question sets, and what more might. No test split is read."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import radvqa
from benchmarks.accuracy import Pooled, trials
from benchmarks.common import parser, table
from radvqa.analysis.formatting import points

Examples = list[radvqa.Example]


def without_patch_head(examples: Examples) -> radvqa.Model:
    with patch("radvqa.training.deepening._tasks", return_value=[]):
        return radvqa.train(examples)


@cache
def chest_model(data: Path) -> radvqa.Model:
    return radvqa.train(data / "findings/chest", boxes=data / "findings/chest/boxes.csv")


def ideas(data: Path) -> dict[str, Callable[[Examples], radvqa.Model]]:
    return {
        "no-patch-head": without_patch_head,
        "no-patch-head-or-shared-facts": lambda examples: replace(without_patch_head(examples), concepts=None),
        "chest-base": lambda examples: replace(radvqa.train(examples), base=chest_model(data)),
        "best-untuned": partial(radvqa.train, preset="best", minutes=0),
        "best": partial(radvqa.train, preset="best"),
        "fast": partial(radvqa.train, preset="fast"),
    }


def main() -> None:
    arguments, names = parser(__doc__), list(ideas(Path()))
    arguments.add_argument("--ideas", nargs="+", choices=names, default=names)
    options = arguments.parse_args()
    for trial in (each for each in trials(options.data) if each.is_headline):
        default = Pooled.of(trial.splits, radvqa.train)
        runs = {name: Pooled.of(trial.splits, ideas(options.data)[name]) for name in options.ideas}
        table(
            (trial.name, "Accuracy", "Against the default"),
            [
                ("The default", default.accuracy(), "–"),
                *((f"`{name}`", run.accuracy(), run.accuracy(default.correct)) for name, run in runs.items()),
                ("Question only", points(default.question_only.mean()), "–"),
            ],
        )


if __name__ == "__main__":
    main()
