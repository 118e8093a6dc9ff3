"""What a model knows of its training questions: their families, and the answers they got."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from radvqa.arrays import Array, chunks, members, number
from radvqa.data.examples import Example, folded
from radvqa.data.forms import AnswerIndex, Form, form_of
from radvqa.methods.contract import top_answers
from radvqa.model.families import find_families, nearest_of_form
from radvqa.scoring.metrics import normalise

LEAST_SIMILARITY = 0.45
SAME_QUESTION = 0.97
BASELINE_SHARPNESS = 30


@dataclass(frozen=True)
class Route:
    family: int
    allowed: list[str]  # known answers that the wording allows; empty for any
    unknown: list[str]  # options that the model never learnt
    objection: str  # why the question should get "not sure"; empty if none


@dataclass(frozen=True)
class Text:
    """The distinct questions and answers of some rows, and which of them each row has."""

    questions: list[str]  # folded
    question_spellings: list[str]
    question_index: Array
    answers: list[str]
    labels: Array

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Text":
        asked, given = [each.question for each in examples], [each.answers[0] for each in examples]
        (questions, question_index), labels = number(map(folded, asked)), number(map(folded, given))[1]
        return cls(questions, _commonest(asked, question_index), question_index, _commonest(given, labels), labels)


def _commonest(spellings: list[str], index: Array) -> list[str]:
    return [Counter(spellings[row] for row in rows).most_common(1)[0][0] for rows in members(index)]


def are_yes_no(questions: list[str]) -> Array:
    return np.array([form_of(question) is Form.YES_NO for question in questions], np.intp)


@dataclass(frozen=True)
class QuestionBank:
    answers: list[str]
    vectors: Array
    yes_no: Array
    families: Array
    unruly: Array  # questions whose training answers were mostly not ones that their wording allows
    counts: Array  # rows of question, answer, times
    declined: Array  # vectors of everyday questions, and of those that the method chose not to learn

    @classmethod
    def fit(cls, text: "Text", vectors: Array, groups: Array, declined: Array | None = None) -> "QuestionBank":
        asked, yes_no, index = text.question_index, are_yes_no(text.questions), AnswerIndex(text.answers)
        allowed = [index.allowed(question)[0] for question in text.questions]
        obeys = [text.answers[label] in allowed[question] for question, label in zip(asked, text.labels)]
        is_closed = np.array([form_of(question) is not Form.OPEN for question in text.questions])
        return cls(
            text.answers,
            vectors,
            yes_no,
            families=find_families(vectors, yes_no, asked, text.labels, groups),
            unruly=(np.bincount(asked, obeys) < np.bincount(asked) / 2) & is_closed,
            counts=tally(asked, text.labels),
            declined=vectors[:0] if declined is None else declined,
        )

    def allowed(self, question: str) -> list[str]:
        return self._index.allowed(question)[0]

    def family_name(self, family: int) -> str:
        """Its three commonest answers."""
        _, labels, times = self.counts[self.families[self.counts[:, 0]] == family].T
        totals = np.bincount(labels, times)
        return " / ".join(self.answers[at] for at in np.argsort(-totals, kind="stable")[:3] if totals[at])

    def answer_counts(self) -> dict[str, int]:
        """Training rows by answer, in the form that accuracy compares."""
        counts: Counter[str] = Counter()
        for _, label, times in self.counts.tolist():
            counts[normalise(self.answers[label])] += times
        return counts

    @cached_property
    def _index(self) -> AnswerIndex:
        return AnswerIndex(self.answers)

    def route(self, questions: list[str], vectors: Array) -> list[Route]:
        routes = []
        for part in chunks(len(questions), 256):
            similarity, yes_no = vectors[part] @ self.vectors.T, are_yes_no(questions[part])
            declined = (vectors[part] @ self.declined.T).max(1, initial=-1)
            for row, nearest in enumerate(nearest_of_form(similarity, yes_no, self.yes_no)):
                closeness, objection = similarity[row, nearest], ""
                allowed, unknown = self._index.allowed(questions[part.start + row])
                # Some tables answer "is there a mass?" with "present". Their own habit wins.
                if self.unruly[nearest] and (closeness > SAME_QUESTION or (yes_no[row] and not allowed)):
                    allowed, unknown = [], []
                offers_known_answers = allowed and not unknown and not yes_no[row]
                if similarity[row].max() < LEAST_SIMILARITY and not offers_known_answers:
                    objection = "the question is unlike the questions that this model learnt from"
                elif self.yes_no[nearest] != yes_no[row] or declined[row] > closeness + 1e-3:
                    objection = "this model did not learn this kind of question"
                elif unknown:
                    objection = f"this model never learnt the answer {unknown[0]!r}"
                routes.append(Route(int(self.families[nearest]), allowed, unknown, objection))
        return routes

    def guess(self, questions: list[str], vectors: Array, counts: Array | None = None) -> list[str]:
        """The question-only baseline: the commonest answer to the most similar training questions."""
        from scipy import sparse

        question, answer, times = (self.counts if counts is None else counts).T
        asked, row = np.unique(question, return_inverse=True)
        table = sparse.csr_array((times.astype(np.float32), (row, answer)), (len(asked), len(self.answers)))
        guesses, known = [], self.vectors[asked]
        for part in chunks(len(vectors), 256):
            similarity = vectors[part] @ known.T
            votes = np.exp(BASELINE_SHARPNESS * (similarity - similarity.max(1, keepdims=True))) @ table
            rankings = top_answers(votes, self.answers, [self.allowed(each) for each in questions[part]])
            guesses += [ranking[0][0] for ranking in rankings]
        return guesses


def tally(question_index: Array, labels: Array) -> Array:
    pairs, times = np.unique(np.column_stack([question_index, labels]), axis=0, return_counts=True)
    return np.column_stack([pairs, times])
