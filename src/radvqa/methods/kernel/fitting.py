"""Choosing one family's kernel by leaving out whole images or cases, and solving with it."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from radvqa.arrays import Array, chunks, spaced
from radvqa.methods.kernel.machine import Points, Shape, Similarities
from radvqa.methods.kernel.solvers import (
    Solution,
    blended_landmarks,
    solve_exactly,
    solve_with_landmarks,
    whole_groups,
)

START = Shape(image_sharpness=1.5, question_sharpness=0.3, ridge=0.05)
# Each pair is two directions from the best shape so far. The second is tried only if the first does not help.
STEPS = (
    ({"question_sharpness": 0.03}, {"question_sharpness": 1.5}),
    ({"image_sharpness": 0.7, "ridge": 0.01}, {"image_sharpness": 3.0}),
)
MOST_TUNING_ROWS = 4000
SHAREABLE_LANDMARKS = 400


def fit_family(
    points: Points, targets: sparse.csr_array, groups: Array, *, exact_rows: int, landmarks: int, shareable: bool
) -> tuple[Shape, Solution]:
    some = whole_groups(groups, MOST_TUNING_ROWS)
    shape, solution = _tune(points.take(some), targets[some], groups[some])
    if shareable:
        support = blended_landmarks(points, max(1, min(SHAREABLE_LANDMARKS, len(points) // 3)))
    elif len(points) > exact_rows:
        scores = _own_scores(points, targets.indices, shape, solution, some)
        support = points.take(landmark_rows(scores, targets.indices, landmarks))
    elif len(points) > MOST_TUNING_ROWS:
        return shape, solve_exactly(points, Similarities(points, points).kernel(shape), targets, groups, shape.ridge)
    else:
        return shape, solution
    return shape, solve_with_landmarks(points, support, shape, targets, groups)


def _own_scores(points: Points, labels: Array, shape: Shape, pilot: Solution, pilot_rows: Array) -> Array:
    """Each row's score for its own answer, from a solve on `pilot_rows` that did not learn from that row."""
    scores = np.empty(len(points), np.float32)
    for part in chunks(len(points), 4096):
        kernel = Similarities(points.take(part), pilot.support).kernel(shape)
        scores[part] = np.einsum("rs,sr->r", kernel, pilot.weights[:, labels[part]])
    scores[pilot_rows] = pilot.held_scores[np.arange(len(pilot_rows)), labels[pilot_rows]]
    return scores


def landmark_rows(scores: Array, labels: Array, count: int) -> Array:
    """Half spread evenly and half the rows answered worst, as an even spread alone misses the rare questions."""
    priority = scores + (np.bincount(labels)[labels] < 3)  # a one-off answer always scores badly, and teaches little
    priority[spaced(len(scores), (count + 1) // 2)] = -np.inf
    return np.sort(np.argsort(priority, kind="stable")[:count])


def _tune(points: Points, targets: sparse.csr_array, groups: Array) -> tuple[Shape, Solution]:
    similarities = Similarities(points, points)

    def attempt(shape: Shape) -> tuple[float, Shape, Solution]:
        solution = solve_exactly(points, similarities.kernel(shape), targets, groups, shape.ridge)
        return _soft_accuracy(solution.held_scores, targets.indices), shape, solution

    best = attempt(START)
    for directions in STEPS:
        for change in directions:
            if (trial := attempt(replace(best[1], **change)))[0] > best[0]:
                best = trial
                break
    return best[1:]


def _soft_accuracy(scores: Array, labels: Array) -> float:
    """Accuracy with near ties counted as part right, which makes the choice less a matter of luck."""
    rows, others = np.arange(len(labels)), scores.copy()
    others[rows, labels] = -1
    true, rival = scores[rows, labels], others.max(1)
    return float(np.tanh(5 * (true - rival) / np.maximum(np.maximum(true, rival), 0.02)).mean())
