"""Which of two models answers, where one was trained on top of the other."""

from collections.abc import Container

from radvqa.questions.meanings import Parse
from radvqa.questions.parsing import Parser
from radvqa.questions.yes_no import polarity
from radvqa.trust.answers import Answer


def prefers_base(own: Answer, base: Answer, parse: Parse, parser: Parser, learnt: Container[str]) -> bool:
    """`learnt` has the concepts that the newer model reads."""
    if own.unfamiliar:
        return not base.unfamiliar
    if base.abstained:
        return False
    if parser.asks_for_basics(parse):
        return own.abstained or _contradicts(base.answer, own.answer, parser)  # it has seen more kinds of image
    return own.abstained and own.concept is not None and own.concept not in learnt


def _contradicts(first: str, second: str, parser: Parser) -> bool:
    """ "Frontal" contradicts neither "PA" nor "coronal", nor "axial" a table's "Transverse Plane"."""
    if polarity(first) is not None:
        return polarity(first) != polarity(second)
    vocabulary = parser.vocabulary
    firsts, seconds = (
        {name for token in parser.lexer.tokens(answer) if token.is_concept for name in vocabulary.lineage(token.term)}
        for answer in (first, second)
    )
    rivals = (set(vocabulary.siblings(name)) - set(vocabulary.overlapping(name)) for name in firsts - seconds)
    return any(each & (seconds - firsts) for each in rivals)
