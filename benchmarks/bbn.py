"""Plain cross-entropy, one BBN, the orchestra and the kernel on VQA-Med 2019. Give it the same --out to resume."""

import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import radvqa
from benchmarks.common import parser, table, with_interval
from radvqa.analysis.formatting import points
from radvqa.methods.neural.bbn_orchestra.selection import select

FEWEST_IMAGES = 3
QUICK = {"method": "bbn-orchestra", "recipe": "quick"}
PRETRAINED = {
    "method": "bbn-orchestra",
    "recipe": "bbn-resnet34",
    "backbones": ["timm/resnet18.a1_in1k"],
    "pretrained": True,
}
ENTRANTS: dict[str, dict[str, Any]] = {
    "quick-cross-entropy": QUICK | {"members": 1, "bilateral": False},
    "quick-bbn": QUICK | {"members": 1},
    "quick": QUICK,
    "kernel": {},
    # A fiftieth of the paper's schedule. One branch sees half as many images an epoch, so it gets twice the epochs.
    "pretrained-cross-entropy": PRETRAINED | {"bilateral": False, "epochs": 18, "decay_epochs": [7, 11, 13]},
    "pretrained-bbn": PRETRAINED | {"epochs": 9, "decay_epochs": [4, 6, 7]},
    "orchestra-1": {"method": "bbn-orchestra", "recipe": "orchestra-1"},
}


def rows_for(dataset: Any, category: str, entrants: list[str], out: Path) -> Iterator[list[str]]:
    (examples,) = select([[each for each in dataset.examples if each.split != "test"]], category)
    counts = Counter(each.answers[0] for each in examples if each.split == "train")
    examples = [each for each in examples if counts[each.answers[0]] >= FEWEST_IMAGES]
    print(
        f"{category}: {len({each.answers[0] for each in examples})} answers, {dict(Counter(e.split for e in examples))}"
    )
    for name in entrants:
        options, started = ENTRANTS[name] and ENTRANTS[name] | {"category": category}, time.perf_counter()
        model = radvqa.train(examples, out=out / f"{category}-{name}", overwrite=True, train_only=True, **options)
        minutes = (time.perf_counter() - started) / 60
        results = radvqa.evaluate(examples, model, split="val").as_dict()
        bands = (points(results["by_frequency"].get(band, {}).get("accuracy")) for band in ("head", "middle", "tail"))
        yield [f"`{name}`", f"{minutes:.1f}", with_interval(results), *bands, points(results["question_only_accuracy"])]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--categories", nargs="+", default=["abnormality", "plane"])
    arguments.add_argument("--entrants", nargs="+", choices=ENTRANTS, default=list(ENTRANTS)[:4])
    arguments.add_argument("--out", type=Path, default=Path("runs/bbn"))
    options = arguments.parse_args()
    dataset = radvqa.read(options.data / "vqa-med-2019")
    for category in options.categories:
        headings = (category, "Minutes", "Accuracy", "Head", "Middle", "Tail", "Question only")
        table(headings, rows_for(dataset, category, options.entrants, options.out))


if __name__ == "__main__":
    main()
