"""Ridge regression onto one-hot answers, with leave-one-group-out predictions in closed form."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import blas, lapack

from radvqa.arrays import Array, as_stored, chunks, members, spaced
from radvqa.methods.kernel.machine import Points, Shape, Similarities

MOST_HELD_OUT_ROWS = 16_000  # ample for calibration
LARGEST_GROUP = 4096


@dataclass(frozen=True)
class Solution:
    support: Points
    weights: Array
    held_rows: Array
    held_scores: Array


def one_hot(labels: Array, classes: int) -> sparse.csr_array:
    return sparse.csr_array(
        (np.ones(len(labels), np.float32), (np.arange(len(labels)), labels)), (len(labels), classes)
    )


def whole_groups(groups: Array, most: int) -> Array:
    """About `most` rows, as groups spread evenly over all."""
    if len(groups) <= most:
        return np.arange(len(groups))
    each = members(groups)
    return np.concatenate([each[at] for at in spaced(len(each), max(2, len(each) * most // len(groups)))])[: 2 * most]


def solve_exactly(points: Points, kernel: Array, targets: sparse.csr_array, groups: Array, ridge: float) -> Solution:
    """Cubic in the rows. `kernel` is overwritten."""
    kernel[np.diag_indices(len(kernel))] += ridge
    factor = linalg.cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
    lower = lapack.spotri(factor, lower=True, overwrite_c=True)[0]
    inverse = lower + lower.T
    inverse[np.diag_indices(len(inverse))] /= 2
    weights = np.ascontiguousarray((targets.T @ inverse.T).T)
    held = targets.toarray()
    for rows in members(groups):
        held[rows] -= np.linalg.inv(inverse[np.ix_(rows, rows)]) @ weights[rows]
    return Solution(points, weights, np.arange(len(points)), held)


def solve_with_landmarks(
    points: Points, landmarks: Points, shape: Shape, targets: sparse.csr_array, groups: Array
) -> Solution:
    """Nystrom's method: every row is fitted, but only landmarks carry weights, so time is linear in the rows."""
    count = len(landmarks)
    among = Similarities(landmarks, landmarks).kernel(shape).astype(np.float64) + 1e-4 * np.eye(count)
    whitener = _inverse_factor(among).astype(np.float32, order="F")

    def whitened(rows: Array | slice) -> Array:
        kernel = Similarities(points.take(rows), landmarks).kernel(shape)
        return blas.strmm(1.0, whitener, kernel.T, lower=True, overwrite_b=True)

    gram, moments = shape.ridge * np.eye(count), np.zeros((count, targets.shape[1]), np.float32)
    for part in chunks(len(points), 4096):
        columns = whitened(part)
        gram += blas.ssyrk(1.0, columns, lower=True)
        moments += (targets[part].T @ columns.T).T
    solver = _inverse_factor(gram).astype(np.float32, order="F")
    solved = solver @ moments

    held_rows = whole_groups(groups, MOST_HELD_OUT_ROWS)
    sets = [held_rows[rows] for rows in members(groups[held_rows]) if len(rows) <= LARGEST_GROUP]
    sets = [rows for rows in sets if len(rows) == np.count_nonzero(groups == groups[rows[0]])]
    held_rows, held = np.concatenate([np.empty(0, np.intp), *sets]), [np.empty((0, targets.shape[1]), np.float32)]
    for batch in members(np.cumsum([len(rows) for rows in sets], dtype=np.intp) // 2048):
        rows = np.concatenate([sets[at] for at in batch])
        basis = blas.strmm(1.0, solver, whitened(rows), lower=True, overwrite_b=True).T
        scores = targets[rows].toarray()
        residuals = scores - basis @ solved
        for own in members(groups[rows]):
            scores[own] -= np.linalg.inv(np.eye(len(own)) - basis[own] @ basis[own].T) @ residuals[own]
        held.append(scores)
    return Solution(landmarks, whitener.T @ (solver.T @ solved), held_rows, np.concatenate(held))


def _inverse_factor(matrix: Array) -> Array:
    return lapack.dtrtri(linalg.cholesky(matrix, lower=True, overwrite_a=True, check_finite=False), lower=True)[0]


def centroids(vectors: Array, count: int, rounds: int = 4) -> Array:
    """k-means, started from evenly spaced rows so that it needs no seed."""
    centres = vectors[spaced(len(vectors), count)]
    for _ in range(rounds):
        offset = (centres**2).sum(1) / 2
        nearest = np.concatenate([(vectors[part] @ centres.T - offset).argmax(1) for part in chunks(len(vectors))])
        used, cluster, sizes = np.unique(nearest, return_inverse=True, return_counts=True)
        centres = (one_hot(cluster, len(used)).T @ vectors / sizes[:, None]).astype(np.float32)
    return as_stored(centres)


def blended_landmarks(points: Points, count: int) -> Points:
    """Cluster centres of the rows, in place of the rows themselves."""
    some = points.take(spaced(len(points), 8 * count))
    centres = centroids(np.hstack([some.images[some.image_index], some.questions[some.question_index]]), count)
    width, index = points.images.shape[1], np.arange(len(centres))
    return Points(centres[:, :width].copy(), centres[:, width:].copy(), index, index)
