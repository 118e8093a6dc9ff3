"""When one concept's reading may be stated: label-conditional conformal limits, tightened to the target accuracy."""

from bisect import bisect
from collections.abc import Sequence

import numpy as np
from scipy.special import bdtr, stdtrit

from radvqa._util.arrays import Array, group_indices
from radvqa.scoring.statistics import TARGETS

# The chance allowed that a side's true error rate is over its limit. Plain conformal limits leave it near a half.
RISK = 0.25
FEWEST_IN_A_SOURCE = 14  # the fewest cases whose lowest score bounds a tenth at that risk
LOOK_ALIKE_ALLOWANCE = 2  # findings come together, so some images with another one rightly get a yes
NEVER_STATED = (-np.inf, np.inf)
CUTS = np.arange(0, 8, 0.125)  # in logits, from even odds to 3,000 to 1


def side_limits(logits: Array, truth: Array, groups: Array, sources: Array, look_alikes: Array | None = None) -> Array:
    """For each target, (len(TARGETS), 2): the logit below which no may be stated, and that above which yes may.

    Of the images on either side, at most 1 - target get the opposite stated, in each source by itself.
    `look_alikes` are the logits of images with other findings, of which few may get a yes.
    """
    no_below = _lower_limits(logits[truth], groups[truth], sources[truth])
    yes_above = -_lower_limits(-logits[~truth], groups[~truth], sources[~truth])
    if look_alikes is not None and len(look_alikes) >= FEWEST_IN_A_SOURCE:
        yes_above = np.maximum(
            yes_above, np.quantile(look_alikes, np.maximum(1 - LOOK_ALIKE_ALLOWANCE * (1 - TARGETS), 0))
        )
    return np.column_stack([no_below, yes_above])


def tightened(heads: Sequence[tuple[Array, Array, Array]], least_probability: float) -> list[Array]:
    """One concept's side limits, moved apart until what its heads state together is as accurate as each target.

    Each head has its held-out logits, their truth, and its side limits.
    """
    floor = np.clip(TARGETS, 0.5, least_probability)
    cuts = np.maximum(CUTS, np.log(floor / (1 - floor))[:, None])  # (len(TARGETS), len(CUTS))
    right, wrong, choices = np.zeros((2, *cuts.shape)), np.zeros((2, *cuts.shape)), []  # for no, and for yes
    for logits, truth, limits in heads:
        lower, upper = np.minimum(limits[:, :1], -cuts), np.maximum(limits[:, 1:], cuts)
        present, absent = np.sort(logits[truth]), np.sort(logits[~truth])
        right += np.searchsorted(absent, lower), len(present) - np.searchsorted(present, upper, "right")
        wrong += np.searchsorted(present, lower), len(absent) - np.searchsorted(absent, upper, "right")
        choices.append(np.stack([lower, upper]))
    # One cut for both answers, or else one for each, so that an unreliable yes does not silence a reliable no.
    stated, targets = np.pad(right + wrong, ((0, 0), (0, 0), (0, 1))), np.arange(len(TARGETS))
    sides = np.arange(2)[:, None]
    together, apart = np.tile(_loosest(right.sum(0), wrong.sum(0)), (2, 1)), _loosest(right, wrong)
    chosen = np.where(stated[sides, targets, apart].sum(0) > stated[sides, targets, together].sum(0), apart, together)
    never = np.broadcast_to(np.array(NEVER_STATED)[:, None, None], (2, len(TARGETS), 1))
    return [np.concatenate([each, never], axis=2)[sides, targets, chosen].T for each in choices]


def _loosest(right: Array, wrong: Array) -> Array:
    """For each target, the first cut that reaches it, or len(CUTS). One imagined mistake keeps out a lucky run."""
    passes = right >= TARGETS[:, None] * (right + wrong + 1)
    return np.where(passes.any(-1), passes.argmax(-1), len(CUTS))


def _lower_limits(logits: Array, groups: Array, sources: Array) -> Array:
    """A source with easy cases must not carry one with hard ones."""
    by_source = [own for own in group_indices(sources) if len(np.unique(groups[own])) >= FEWEST_IN_A_SOURCE]
    return np.min([_lower_limit(logits[own], groups[own]) for own in [np.arange(len(logits)), *by_source]], axis=0)


def _lower_limit(logits: Array, groups: Array) -> Array:
    """For each target, the logit that a new image of this side exceeds with at least that chance."""
    cases, ordered = len(np.unique(groups)), np.sort(logits)
    ranks = np.array([bisect(range(cases), RISK, key=lambda rank: bdtr(rank, cases, 1 - each)) for each in TARGETS])
    counted = ordered[np.maximum(ranks - 1, 0) * len(ordered) // cases]
    # Too few cases to count on: Student's prediction bound, and never above the lowest seen.
    spread = logits.std(ddof=1) * np.sqrt(1 + 1 / cases)
    predicted = logits.mean() - stdtrit(cases - 1, np.maximum(TARGETS, 0.5)) * spread
    below_all = np.minimum(predicted, ordered[0])
    return np.where(ranks > 0, counted, below_all)
