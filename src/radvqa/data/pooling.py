"""Turning one or more data sets into training rows: no duplicates, no leaks, and an order of their own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from radvqa.arrays import Array, number
from radvqa.data.datasets import Dataset
from radvqa.data.examples import Example, folded
from radvqa.data.likeness import find_alike, stacked
from radvqa.data.survey import Scan, survey, survey_all
from radvqa.data.tones import View
from radvqa.progress import log

FEWEST_CASES = 5


@dataclass(frozen=True)
class Row:
    example: Example
    scan: Scan
    source: int = 0

    @property
    def key(self) -> tuple[str, str, str]:
        return self.scan.digest, folded(self.example.question), folded(self.example.answers[0])


def pool(
    datasets: Sequence[Dataset],
    chosen: Sequence[Sequence[Example]],
    view: View,
    held: set[str],
    exclude: Dataset | None = None,
) -> list[Row]:
    """`chosen` has each data set's examples to learn from.

    No set's `held` splits enter through another set, and those of `exclude` (all of it, if it has none) through any.
    """
    scans = iter(survey_all([example for examples in chosen for example in examples], view))
    rows = [Row(example, next(scans), source) for source, examples in enumerate(chosen) for example in examples]
    if exclude:
        splits = {example.split for example in exclude.examples}
        rows = _without_images(rows, None, exclude, splits & held or splits, view)
    if len(datasets) > 1:
        for source, dataset in enumerate(datasets):
            rows = _without_images(rows, source, dataset, held, view)
        rows = _with_shared_images_merged(rows)
    # Sorting by content makes the model independent of file names and row order.
    ordered = sorted(rows, key=lambda row: (row.key, row.example.answers, row.example.case), reverse=True)
    distinct = list({row.key: row for row in ordered}.values())[::-1]
    if len(distinct) < len(rows):
        log.info(f"Left out {len(rows) - len(distinct):,} duplicate row(s).")
    return distinct


def _likenesses(rows: Sequence[Row]) -> Array:
    return stacked(row.scan.likeness for row in rows)


def _without_images(rows: list[Row], source: int | None, dataset: Dataset, held: set[str], view: View) -> list[Row]:
    reserved = survey([example for example in dataset.examples if example.split in held], view)
    alike = find_alike(_likenesses(rows), stacked({scan.likeness for scan in reserved if isinstance(scan, Scan)}))
    kept = [row for row, match in zip(rows, alike) if match < 0 or row.source == source]
    if len(kept) < len(rows):
        log.info(f"Left out {len(rows) - len(kept):,} row(s) whose image is held out in {dataset.name}.")
    return kept


def _with_shared_images_merged(rows: list[Row]) -> list[Row]:
    """A picture that two sets hold at different sizes becomes the earlier set's copy."""
    merged: list[Row] = []
    for source in sorted({row.source for row in rows}):
        own = [row for row in rows if row.source == source]
        earlier = sorted({row.scan.digest: row for row in merged}.values(), key=lambda row: row.scan.digest)
        alike = find_alike(_likenesses(own), _likenesses(earlier))
        merged += [row if match < 0 else replace(row, scan=earlier[match].scan) for row, match in zip(own, alike)]
    return merged


def group(rows: Sequence[Row], also: Array | None = None) -> Array:
    """Number the rows so that those of one image, case or DICOM patient (or one value of `also`) share a number."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    images = number(row.scan.digest for row in rows)[1]
    links = [
        (position, (kind, value))
        for position, row in enumerate(rows)
        for kind, value in (
            ("image", row.scan.digest),
            ("also", "" if also is None else str(also[position])),
            ("case", row.example.case),
            ("patient", row.scan.patient),
        )
        if value
    ]
    ties, tie_index = number(tie for _, tie in links)
    size = len(rows) + len(ties)
    graph = coo_array((np.ones(len(links)), ([position for position, _ in links], len(rows) + tie_index)), (size, size))
    groups = number(connected_components(graph, directed=False)[1][: len(rows)].tolist())[1]
    if groups.max() + 1 < min(FEWEST_CASES, images.max() + 1):
        # Anonymisers often give every file the same patient id.
        log.warning(f"The rows belong to only {groups.max() + 1} case(s) or patient(s), so they are grouped by image.")
        return images
    return groups
