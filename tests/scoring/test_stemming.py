import random
import re

from hypothesis import given
from hypothesis import strategies as st
from nltk.stem.snowball import EnglishStemmer

from radvqa.scoring.stemming import stem

OFFICIAL = EnglishStemmer().stem
PIECES = """
    gener commun arsen ’ ’s ' s ies ied sses us ss eed eedly ing ingly ed edly at bl iz ll tt e y yy li ogi ion
    tional enci anci abli entli izer ization ational ation ator alism aliti alli fulness ousli ousness iveness iviti
    biliti bli fulli lessli alize icate iciti ical ful ness ative al ance ence er ic able ible ant ement ment ent ism
    ate iti ous ive ize sky news dying only inning exceed a b c d e i l m n o s t u w x y é
"""


def test_heaps_of_suffixes_are_stemmed_as_the_official_evaluator_stems_them():
    chance, pieces = random.Random(0), PIECES.split()
    words = {"".join(chance.choices(pieces, k=chance.randint(1, 4))) for _ in range(20_000)}
    assert [word for word in words if stem(word) != OFFICIAL(word)] == []


@given(st.text(min_size=1).map(str.lower))
def test_so_is_any_text(text):
    assert [stem(word) for word in text.split()] == [OFFICIAL(word) for word in text.split()]


def test_so_is_every_word_of_the_challenges(shared):
    texts = (path.read_text().lower() for path in (shared / "data").glob("[tv]*/**/*.txt"))
    words = {word for text in texts for word in re.findall(r"[^\W\d]+(?:’\w*)?", text)}
    assert len(words) > 2000
    assert [word for word in words if stem(word) != OFFICIAL(word)] == []
