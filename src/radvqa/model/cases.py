"""What a model knows of its training images: enough to tell a stranger, and to point at similar cases."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from radvqa.arrays import Array, as_stored, chunks, spaced
from radvqa.data.examples import folded
from radvqa.data.likeness import stacked
from radvqa.data.survey import Scan
from radvqa.methods.contract import Lesson
from radvqa.model.space import principal_axes

WIDTH = 256
NEIGHBOURS = 3
# An image is a stranger if it is this much stranger than nearly all held-out training images.
USUAL_SHARE, ALLOWANCE = 0.985, 1.15
SAMPLE = 4000
SHAREABLE_CENTRES = 768


@dataclass(frozen=True)
class CaseBank:
    axes: Array
    vectors: Array
    most_strange: float
    likenesses: Array
    learnt: Array  # a hash of each training row's image and question
    digests: Array  # of the images; empty in a shareable model, as is the next
    rows: Array  # image, question, answer

    @classmethod
    def fit(cls, lesson: Lesson, scans: Sequence[Scan], distances: Array) -> "CaseBank":
        inputs = lesson.inputs
        axes = principal_axes(inputs.image_vectors, WIDTH)
        vectors = as_stored(inputs.image_vectors @ axes)
        groups = np.zeros(len(scans), np.intp)
        groups[inputs.image_index] = lesson.groups
        rows = np.column_stack([inputs.image_index, inputs.question_index, lesson.labels])
        learnt = np.sort(row_hashes([(scans[image].digest, inputs.questions[question]) for image, question, _ in rows]))
        digests = np.array([list(bytes.fromhex(scan.digest)) for scan in scans], np.uint8)
        some = spaced(len(scans), SAMPLE)
        bank, bank_groups = vectors, groups
        if lesson.shareable:
            from radvqa.methods.kernel.solvers import centroids

            # The limit must come from images that the centres have not seen.
            unseen = groups % 5 == 0
            rest = vectors[~unseen] if not unseen.all() else vectors
            bank = centroids(rest, max(1, min(SHAREABLE_CENTRES, len(rest) // 3)))
            bank_groups, some, digests, rows = np.full(len(bank), -1), np.flatnonzero(unseen), digests[:0], rows[:0]
        strangeness = np.concatenate(
            [
                _strangeness(np.where(groups[each, None] == bank_groups, -1, vectors[each] @ bank.T), distances[each])
                for each in (some[part] for part in chunks(len(some), 256))
            ]
        )
        limit = ALLOWANCE * float(np.quantile(strangeness, USUAL_SHARE, method="higher"))
        return cls(axes, bank, limit, stacked(scan.likeness for scan in scans), learnt, digests, rows)

    def similarity(self, image_vectors: Array) -> Array:
        return image_vectors @ self.axes @ self.vectors.T

    def are_strange(self, image_vectors: Array, distances: Array) -> Array:
        parts = chunks(len(distances), 256)
        strangeness = [_strangeness(self.similarity(image_vectors[part]), distances[part]) for part in parts]
        return np.concatenate(strangeness) > self.most_strange


def _strangeness(similarity: Array, distances: Array) -> Array:
    """How much of an image's distance from the mean its nearest training images leave unexplained."""
    count = min(NEIGHBOURS, similarity.shape[1])
    nearest = np.partition(similarity, -count, axis=1)[:, -count:].mean(1)
    return distances * np.sqrt(1 - np.minimum(nearest, 1))


def row_hashes(pairs: Sequence[tuple[str, str]]) -> Array:
    hashes = (hashlib.sha256(f"{digest} {folded(question)}".encode()).digest()[:8] for digest, question in pairs)
    return np.frombuffer(b"".join(hashes), np.int64)
