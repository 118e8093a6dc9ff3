"""Reading deeper than the pooled features: patch heads and a fine-tuned network, and the classes that they vote on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from radvqa._util import blas
from radvqa._util.arrays import Array, sigmoid
from radvqa._util.parallel import map_threads
from radvqa.encoders.image import ImageEncoder, Images, patch_grids, slice_features
from radvqa.methods.contract import Inputs
from radvqa.methods.patches.reader import PatchReader
from radvqa.methods.patches.slices import SliceReader
from radvqa.methods.patches.space import SIDE, neighbourhoods
from radvqa.questions.rankings import RANKING_LENGTH, Ranking

FEWEST_FOR_THREADS = 16  # images


class Network(Protocol):
    def logits(self, images: Images) -> Array: ...

    def state(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class ClassBlend:
    """A question with a few classes, answered from the method's scores and the deeper readers' together."""

    topic: int
    classes: list[str]  # grades from the lowest
    is_ordered: bool
    outputs: list[list[int]]  # per reader: one for each class and then, if ordered, one for each step up
    weights: Array  # (n_kinds_of_evidence,)
    bias: Array  # (n_classes,)

    def evidence(self, rankings: Sequence[Ranking], logits: Array) -> Array:
        """(n_rows, n_classes, n_kinds_of_evidence), from each row's ranking and its image's `logits`."""
        count = len(self.classes)
        scores = np.array([[dict(ranking).get(name, 0.0) for name in self.classes] for ranking in rankings])
        kinds = [scores, *(logits[:, own[:count]] for own in self.outputs)]
        if self.is_ordered:
            grades = [scores @ np.arange(count) / (scores.sum(1) + 1e-6)]
            grades += [sigmoid(logits[:, own[count:]]).sum(1) for own in self.outputs]
            kinds += [-((grade[:, None] - np.arange(count)) ** 2) for grade in grades]
        return np.stack(kinds, axis=2)

    def ranking(self, probabilities: Array) -> Ranking:
        best = np.argsort(-probabilities, kind="stable")[:RANKING_LENGTH]
        return [(self.classes[at], float(probabilities[at])) for at in best]

    def rank(self, ranking: Ranking, logits: Array) -> Ranking:
        if ranking[0][0] not in self.classes:  # an answer too rare for the deeper readers to learn
            return ranking
        summed = self.evidence([ranking], logits[None])[0] @ self.weights + self.bias
        odds = np.exp(summed - summed.max())
        return self.ranking(odds / odds.sum())


@dataclass(frozen=True)
class Depths:
    """Outputs are numbered through the patch readers, and then through the fine-tuned network.

    A model of whole series has neither, but a slice reader.
    """

    patch_readers: list[PatchReader] = field(default_factory=list)
    fine_tuned: Network | None = None
    class_blends: list[ClassBlend] = field(default_factory=list)
    slice_reader: SliceReader | None = None

    def logits(self, images: Images, encoders: Sequence[ImageEncoder]) -> Array:
        """(n_images, n_outputs)"""

        def read(at: int) -> Array:
            grids = patch_grids(images[at], encoders)
            return np.concatenate([reader.read(grids)[0] for reader in self.patch_readers])

        if self.slice_reader:
            return np.stack([self.slice_reader.read(slice_features(image, encoders))[0] for image in images])
        parts = [np.empty((len(images), 0), np.float32)]
        if self.patch_readers:
            each = map if len(images) < FEWEST_FOR_THREADS else map_threads
            with blas.single_threaded():  # or its threads and ours would fight over the cores
                parts.append(np.stack(list(each(read, range(len(images))))))
        return np.hstack([*parts, self.fine_tuned.logits(images)] if self.fine_tuned else parts)

    def map_of(self, output: int, grids: list[Array]) -> Array:
        """(SIDE, SIDE): the chance that what a patch reader's output stands for lies in each patch, if anywhere."""
        for reader in self.patch_readers:
            if output < reader.output_count:
                break
            output -= reader.output_count
        return as_chances(reader.read(grids)[1][:, output])

    def output_of(self, topic: int, answer: str) -> int | None:
        """The first reader's, for one class of a question."""
        blend = next((each for each in self.class_blends if each.topic == topic and answer in each.classes), None)
        return blend.outputs[0][blend.classes.index(answer)] if blend else None

    def rerank(self, rankings: list[Ranking], inputs: Inputs, logits: Array) -> list[Ranking]:
        blends = {blend.topic: blend for blend in self.class_blends}
        return [
            blends[route.topic].rank(ranking, logits[image]) if route.topic in blends and route.is_known else ranking
            for ranking, route, image in zip(rankings, inputs.routes, inputs.image_index)
        ]


def as_chances(patch_logits: Array) -> Array:
    """Smoothed, since the middle of a warm area is a better bet than one hot patch."""
    odds = neighbourhoods() @ np.exp(patch_logits - patch_logits.max())
    return (odds / odds.sum()).reshape(SIDE, SIDE)
