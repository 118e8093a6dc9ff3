"""Image encoding and all of `radvqa train` on VQA-Med 2019, beside plain PyTorch."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import radvqa
from benchmarks.common import RADVQA, parser, run, seconds, table
from radvqa._util.parallel import map_threads
from radvqa.analysis.formatting import points
from radvqa.encoders.image import features
from radvqa.encoders.presets import choose_encoders
from radvqa.images.decoding import decode

SAMPLE = 48


def train(data: Path, preset: str) -> Iterator[tuple[str, float, float, str]]:
    """From an empty cache, and then again: the seconds, the peak gigabytes, and the validation accuracy."""
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model")
        command = (*RADVQA, "train", data, "--train-only", "--preset", preset, "--out", model, "--overwrite")
        costs = {cache: run(*command, RADVQA_CACHE=scratch) for cache in ("empty", "warm")}
        scoring = [*RADVQA, "evaluate", data, "--model", model, "--split", "val", "--json"]
        results = json.loads(subprocess.run(scoring, capture_output=True, check=True).stdout)
    accuracy = f"{points(results['accuracy'])} / {points(results['question_only_accuracy'])}"
    for cache, cost in costs.items():
        yield f"`radvqa train --preset {preset}`, {cache} cache", *cost, accuracy


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--presets", nargs="+", default=["default", "fast"])
    options = arguments.parse_args()
    data = options.data / "vqa-med-2019"
    paths = list(dict.fromkeys(example.image for example in radvqa.read(data).select("train")[1]))
    # Before this process loads PyTorch, whose memory a child's peak would inherit.
    runs = [each for preset in options.presets for each in train(data, preset)]

    from benchmarks.plain import seconds_per_image

    plain, encoders = seconds_per_image(paths[:SAMPLE]), choose_encoders((), "default")

    def encode(some: list[Path]) -> None:
        features(list(map_threads(decode, some)), encoders)

    encode(paths[-8:])
    tuned = seconds(lambda: encode(paths[:SAMPLE])) / SAMPLE
    table(
        ("Encoding, with decoding", "Images/s", "Ratio"),
        [("Plain PyTorch", 1 / plain, 1.0), ("radvqa", 1 / tuned, plain / tuned)],
    )
    baseline = plain * len(paths)
    runs.insert(0, (f"Plain PyTorch, encoding only (scaled from {SAMPLE} images)", baseline, "–", "–"))
    table(
        (f"{len(paths):,} images", "Seconds", "Ratio", "Peak GB", "Validation accuracy / question only"),
        [(name, taken, baseline / taken, *rest) for name, taken, *rest in runs],
    )


if __name__ == "__main__":
    main()
