"""Accuracy and BLEU of one answer, as the ImageCLEF VQA-Med evaluators compute them, quirks included."""

import math
import re
import string
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from radvqa.scoring.stemming import stem
from radvqa.scoring.word_lists import CONTRACTIONS, NUMBERS, STOP_WORDS

_MARKS = ';/[]"{}()=+\\_-><@`,?!'
_REWRITES = {
    **{word[:at] + word[at + 1 :]: word for word in CONTRACTIONS for at, mark in enumerate(word) if mark == "'"},
    **{word: str(value) for value, word in enumerate(NUMBERS)},
    "none": "0",
    "somebody'd": "somebodyd",
}
_FULL_STOPS_DELETED = 32  # the evaluators pass a regex flag, worth 32, as the count
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_FUSED_WORDS = re.compile(r"\b(?:cannot|gimme|gonna|gotta|lemme)\b|\bwanna(?= |\Z)")


@lru_cache(maxsize=65536)
def normalise(answer: str) -> str:
    """The form in which accuracy compares answers."""
    has_thousands = re.search(r"\d,\d", answer)
    marks = {ord(mark): "" if has_thousands or f"{mark} " in answer or f" {mark}" in answer else " " for mark in _MARKS}
    words = re.sub(r"\.(?!\d)", "", answer.translate(marks), count=_FULL_STOPS_DELETED).lower().split()
    return " ".join(_REWRITES.get(word, word) for word in words if word not in ("a", "an", "the"))


def is_correct(candidate: str, references: Iterable[str]) -> bool:
    return normalise(candidate.replace("\n", " ").replace("\t", " ").strip()) in map(normalise, references)


def bleu(candidate: str, references: Iterable[str]) -> float:
    """The best score against any reference, by the legacy rule of NLTK 3.2.2."""
    return max(_bleu(_stems(candidate), _stems(reference)) for reference in references)


@lru_cache(maxsize=65536)
def _stems(answer: str) -> tuple[str, ...]:
    text = _FUSED_WORDS.sub(lambda word: f" {word[0][:3]} {word[0][3:]} ", answer.lower().translate(_NO_PUNCTUATION))
    return tuple(stem(word) for word in text.split() if word not in STOP_WORDS)


def _bleu(candidate: tuple[str, ...], reference: tuple[str, ...]) -> float:
    if not set(candidate) & set(reference):
        return float(not candidate and not reference)
    score = min(1.0, math.exp(1 - len(reference) / len(candidate)))
    for order in range(1, 5):
        if matches := (_ngrams(candidate, order) & _ngrams(reference, order)).total():
            score *= (matches / (len(candidate) - order + 1)) ** 0.25
    return score


def _ngrams(words: tuple[str, ...], order: int) -> Counter[tuple[str, ...]]:
    return Counter(words[start : start + order] for start in range(len(words) - order + 1))
