"""Whether to state an answer, from the method's ranking, its calibration, and the concepts read in the image."""

from dataclasses import dataclass, replace

from radvqa.concepts.answering import Examiner, Verdict
from radvqa.concepts.reasons import suggestions
from radvqa.questions.bank import QuestionBank, Route
from radvqa.questions.grammar import ROLES
from radvqa.questions.meanings import Form
from radvqa.questions.rankings import Ranking
from radvqa.questions.vocabulary import ABNORMALITY
from radvqa.questions.yes_no import YES_NO, polarity
from radvqa.scoring.statistics import target_column
from radvqa.trust.answers import on_confidence_scale
from radvqa.trust.calibration import NEVER, PRIOR_ALONE, UNCHECKED, Calibration


@dataclass(frozen=True)
class Decider:
    bank: QuestionBank
    calibration: Calibration | None
    target: float
    keeps_guesses: bool  # a published method's best guesses stay its own, so that its scores are its own

    def decide(self, route: Route, ranking: Ranking, confidence: float | None, examiner: Examiner | None) -> Verdict:
        """`examiner` is None for a model that has no concepts."""
        by_method = self._by_method(route, ranking, confidence)
        if examiner is None or confidence is None:
            return by_method
        is_free_text = route.is_known and not route.allowed and not route.unknown and route.parse.form is not Form.OPEN
        if is_free_text:
            verdict = by_method
        elif route.parse.form is Form.YES_NO:
            verdict = self._yes_or_no(route, by_method, examiner)
        else:
            verdict = self._open_or_choice(route, by_method, examiner)
        if premise := examiner.false_premise(route.parse):
            verdict = Verdict(verdict.ranking, premise, unfamiliar=True, concept=verdict.concept)
        if verdict.unfamiliar and (questions := suggestions(examiner.image)):
            verdict = replace(verdict, reason=f"{verdict.reason}. It can answer: {' '.join(questions)}")
        return verdict

    def _by_method(self, route: Route, ranking: Ranking, confidence: float | None) -> Verdict:
        is_polar = len(ranking) == 2 and {polarity(answer) for answer, _ in ranking} == {False, True}
        ranking = _as_probabilities(ranking, confidence) if is_polar else on_confidence_scale(ranking, confidence)
        if route.objection or route.unlearnt:
            subjects = [term for term in route.unlearnt if term and term not in ROLES]
            objection = (
                route.objection or f"it never learnt a question {f'about {subjects[0]}' if subjects else 'like this'}"
            )
            return Verdict(ranking, objection, unfamiliar=True)
        if self.calibration is None or confidence is None:
            return Verdict(ranking, "it had too little training data to calibrate a confidence")
        threshold = self.calibration.threshold(route.family, self.target)
        if confidence >= threshold:
            return Verdict(ranking)
        if threshold == PRIOR_ALONE:
            return Verdict(ranking, "on this kind of question it does no better than guessing without the image")
        if threshold == UNCHECKED:
            return Verdict(ranking, "it was calibrated on too few local questions of this kind")
        length = self.calibration.shortlists[route.family, target_column(self.target)]
        shortlist = [answer for answer, _ in ranking[:length]] if length < len(ranking) else []
        if threshold == NEVER:
            return Verdict(
                ranking, f"on this kind of question it is not right {self.target:.0%} of the time", shortlist=shortlist
            )
        return Verdict(ranking, "on this image, no one answer stands out enough from the others", shortlist=shortlist)

    def _yes_or_no(self, route: Route, by_method: Verdict, examiner: Examiner) -> Verdict:
        if not route.parse.options:
            return Verdict(
                by_method.ranking,
                "it cannot tell what a yes would mean: ask without the negative, and name one thing",
                True,
            )
        spellings = {polarity(answer): answer for answer in route.allowed}
        verdict = examiner.yes_or_no(
            route.parse, *(spellings.get(meaning, YES_NO[meaning]) for meaning in (False, True))
        )
        if verdict.is_rare and route.is_known and not by_method.reason and self._keeps_shared_promise(by_method):
            return replace(by_method, concept=verdict.concept, is_rare=True)
        if not verdict.ranking:
            # If the method never learnt this question either, its guesses belong to another one.
            return replace(verdict, ranking=by_method.ranking, unfamiliar=verdict.unfamiliar or by_method.unfamiliar)
        if not route.is_known or by_method.unfamiliar or verdict.is_settled:
            return verdict
        if self.keeps_guesses:
            return _held_to(by_method.ranking, verdict)
        # Where nothing is stated, the best guess also uses what the method learnt from this very question.
        return replace(verdict, ranking=_averaged(verdict.ranking, by_method.ranking)) if verdict.reason else verdict

    def _keeps_shared_promise(self, by_method: Verdict) -> bool:
        assert self.calibration
        (answer, confidence), limits = by_method.ranking[0], self.calibration.rare_limits
        return bool(limits.size and confidence > limits[int(bool(polarity(answer))), target_column(self.target)])

    def _open_or_choice(self, route: Route, by_method: Verdict, examiner: Examiner) -> Verdict:
        parse, own_names = route.parse, examiner.image.reader.one_vocabulary
        if parse.form is Form.CHOICE:
            names = [(not own_names and self.bank.index.spelling(each.claims)) or each.text for each in parse.options]
            by_concepts = examiner.choose(parse, names)
        else:
            by_concepts = examiner.name(parse.axis, self.target) if parse.axis else None
        if by_concepts and (own_names or not route.is_known or by_method.unfamiliar):
            return by_concepts
        if by_concepts and parse.form is Form.CHOICE and by_concepts.is_neither:
            return replace(by_concepts, ranking=by_method.ranking)
        claim = self.bank.wording.learning_parser.claim_of(by_method.ranking[0][0]) if by_concepts else None
        if claim and examiner.image.of(claim.name).stated is (not claim.holds):
            return replace(by_method, reason="its two ways of reading this image disagree")
        if by_method.reason and by_concepts and not parse.options:
            coarser = by_concepts.coarser if by_concepts.reason else by_concepts.ranking[0][0]
            # The concept vouches for the method's guess, if that is how the table answers this question with it.
            if claim and claim.name == coarser and self.bank.usual_answer(route, claim) == by_method.ranking[0][0]:
                return Verdict(on_confidence_scale(by_method.ranking, by_concepts.ranking[0][1]))
            return replace(by_method, coarser=coarser)
        if (
            by_method.reason
            and parse.axis == "finding"
            and (is_abnormal := examiner.image.of(ABNORMALITY).stated) is not None
        ):
            findings = " and ".join(each.concept for each in examiner.findings())
            return replace(by_method, coarser=findings or ("abnormal" if is_abnormal else "normal"))
        return by_method


def _as_probabilities(yes_and_no: Ranking, confidence: float | None) -> Ranking:
    (best, score), (other, _) = yes_and_no
    chance = max(score if confidence is None else confidence, 0.5)
    return [(best, chance), (other, 1 - chance)]


def _held_to(ranking: Ranking, verdict: Verdict) -> Verdict:
    if ranking[0][0] == verdict.ranking[0][0]:
        return verdict
    return Verdict(ranking, verdict.reason or "its two ways of reading this image disagree", concept=verdict.concept)


def _averaged(first: Ranking, second: Ranking) -> Ranking:
    scores, total = dict(second), sum(score for _, score in second) or 1
    mean = [(answer, (score + scores.get(answer, 0) / total) / 2) for answer, score in first]
    return sorted(mean, key=lambda pair: -pair[1])
