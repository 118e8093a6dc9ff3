import numpy as np
import pytest

from radvqa.arrays import unit
from radvqa.methods.kernel.fitting import START, landmark_rows
from radvqa.methods.kernel.machine import Machine, Points, Similarities
from radvqa.methods.kernel.solvers import one_hot, solve_exactly, solve_with_landmarks


@pytest.fixture
def problem():
    random = np.random.default_rng(0)
    images, questions = (unit(random.normal(size=size)).astype(np.float32) for size in ((40, 12), (3, 5)))
    points = Points(images, questions, np.arange(120) // 3, np.arange(120) % 3)
    return points, one_hot(random.integers(4, size=120), 4), np.arange(120) // 6


def exact(points, targets, groups):
    return solve_exactly(points, Similarities(points, points).kernel(START), targets, groups, START.ridge)


def test_held_out_scores_equal_those_of_refitting_without_the_group(problem):
    points, targets, groups = problem
    rest, left_out = np.flatnonzero(groups != 7), np.flatnonzero(groups == 7)
    refit = exact(points.take(rest), targets[rest], groups[rest])
    scores = Machine(refit.support, START, np.arange(4), refit.weights).scores(points.take(left_out))
    assert exact(*problem).held_scores[left_out] == pytest.approx(scores, abs=1e-3)


def test_with_every_row_a_landmark_the_scalable_solver_is_the_exact_one(problem):
    points, targets, groups = problem
    scalable, reference = solve_with_landmarks(points, points, START, targets, groups), exact(*problem)
    kernel = Similarities(points, points).kernel(START)
    assert kernel @ scalable.weights == pytest.approx(kernel @ reference.weights, abs=0.01)
    assert scalable.held_scores == pytest.approx(reference.held_scores[scalable.held_rows], abs=0.01)


def test_landmarks_take_badly_answered_rows_but_not_one_off_answers():
    scores, labels = np.full(100, 0.9), np.zeros(100, int)
    scores[[13, 41, 77]], labels[77] = (0.2, 0.3, 0), 1
    rows = set(landmark_rows(scores, labels, 4))
    assert len(rows) == 4
    assert rows & {13, 41, 77} == {13, 41}


def test_the_gradient_matches_a_finite_difference(problem):
    solution, point = exact(*problem), problem[0].take(np.array([5]))
    machine, step = Machine(solution.support, START, np.arange(4), solution.weights), np.full(12, 1e-3, np.float32)
    moved = Points(point.images + step, point.questions, point.image_index, point.question_index)
    change = machine.scores(moved)[0, 2] - machine.scores(point)[0, 2]
    assert machine.gradient(point, 2) @ step == pytest.approx(change, rel=0.05)
