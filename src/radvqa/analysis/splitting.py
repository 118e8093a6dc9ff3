"""Splitting a data set afresh, without leaks."""

import os
from pathlib import Path

import numpy as np

from radvqa.analysis.leaks import picture_numbers, surveyed_rows
from radvqa.arrays import members
from radvqa.data.datasets import Data, read
from radvqa.data.examples import SPLITS
from radvqa.data.pooling import group
from radvqa.data.writing import write_table
from radvqa.errors import RadvqaError

SPLIT_SHARES = (0.7, 0.15, 0.15)


def write_grouped_split(data: Data, path: Path, seed: int = 0) -> dict[str, int]:
    """Write all rows with a new split that keeps each picture, case and patient on one side. Returns the sizes."""
    rows = surveyed_rows(read(data).examples)
    groups = members(group(rows, also=picture_numbers(rows)))
    splits, sizes = np.empty(len(rows), object), np.zeros(len(SPLITS))
    for at in np.random.default_rng(seed).permutation(len(groups)):
        emptiest = int((sizes / SPLIT_SHARES).argmin())
        splits[groups[at]] = SPLITS[emptiest]
        sizes[emptiest] += len(groups[at])
    records = []
    for example, split in zip((row.example for row in rows), splits):
        if not isinstance(example.image, Path):
            raise RadvqaError("A split can be written only for images that are files, not embedded in the table.")
        image = Path(os.path.relpath(example.image.resolve(), path.resolve().parent)).as_posix()
        has_alternatives = len(example.answers) > 1 and path.suffix.lower() == ".jsonl"
        answer = list(example.answers) if has_alternatives else "".join(example.answers[:1])
        fields = {"question": example.question, "answer": answer, "category": example.category, "case": example.case}
        records.append({"image": image, **fields, "split": split})
    write_table(path, records)
    return dict(zip(SPLITS, map(int, sizes)))
