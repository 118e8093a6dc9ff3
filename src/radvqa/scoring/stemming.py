"""The stems that official BLEU compares: Porter2, as NLTK gives it. NLTK itself takes over a second to import.

Porter2 lets a suffix go only within one of two regions that end the word. Its definition fixes where they start. NLTK
tracks their lengths instead, which gives other stems for some words, and so other scores.
"""

import re
from dataclasses import dataclass

_IRREGULAR = {
    **{word: word for word in ("sky", "news", "howe", "atlas", "cosmos", "bias", "andes")},
    **{word + ending: word for word in ("inning", "outing", "canning", "herring", "earring") for ending in ("", "s")},
    **{word + ending: word for word in ("proceed", "exceed", "succeed") for ending in ("", "s", "ed", "ing")},
    **{"skis": "ski", "skies": "sky", "dying": "die", "lying": "lie", "tying": "tie", "idly": "idl"},
    **{"gently": "gentl", "ugly": "ugli", "early": "earli", "only": "onli", "singly": "singl"},
}
_VOWEL = re.compile("[aeiouy]")  # a y that acts as a consonant is written Y meanwhile
_START = ".*?[aeiouy][^aeiouy]"
_REGIONS = re.compile(f"(?:gener|commun|arsen|{_START})(?P<first>(?:{_START}(?P<second>.*))?.*)")
_SHORT_SYLLABLE = re.compile(r"(?:[^aeiouy][aeiouy][^aeiouywxY]|^[aeiouy][^aeiouy])$")


def _rules(text: str) -> dict[str, tuple[str, str]]:
    """In `enc|i>e`, the suffix is enci, of which i becomes e. Without a bar all of it changes; without `>` it goes."""
    rules = (re.fullmatch(r"(?:(\w+)\|)?(\w+)>?(\w*)", rule) for rule in text.split())
    return {(rule[1] or "") + rule[2]: (rule[2], rule[3]) for rule in rules if rule}


# In these, the first letter is only a condition, and may lie outside the region.
_AFTER_A_LETTER = _rules("log|i c|li d|li e|li g|li h|li k|li m|li n|li r|li t|li")
_DERIVATIONS = _AFTER_A_LETTER | _rules(
    "tion|al enc|i>e anc|i>e abl|i>e ent|li izer>ize ization>ize ational>ate ation>ate ator>ate alism>al aliti>al "
    "alli>al ful|ness ousli>ous ousness>ous iveness>ive iviti>ive biliti>ble bli>ble ful|li less|li"
)
_ADJECTIVES = _rules("tion|al ational>ate al|ize icate>ic iciti>ic ical>ic ful ness ative")
_REMAINDERS = _rules("al ance ence er ic able ible ant ement ment ent ism ate iti ous ive ize s|ion t|ion")
_LEAVE_AN_E = ("ational", "ation", "ator", "iveness", "iviti")  # in a second region that was too short to hold them


@dataclass
class _Word:
    text: str
    first: int  # the length of each region
    second: int

    def replace(self, old: str, new: str = "") -> None:
        self.text = self.text.removesuffix(old) + new
        self.first, self.second = (n - len(old) + len(new) if n >= len(old) else 0 for n in (self.first, self.second))

    def ending(self, *suffixes: str) -> str:
        return max(filter(self.text.endswith, suffixes), key=len, default="")


def stem(text: str) -> str:
    """Of one word in lower case."""
    if len(text) <= 2 or text in _IRREGULAR:
        return _IRREGULAR.get(text, text)
    text = re.sub("(^|[aeiouy])y", r"\1Y", re.sub("[’‘‛]", "'", text).removeprefix("'"))
    regions = _REGIONS.match(text)
    word = _Word(text, *(len(regions[name] or "") if regions else 0 for name in ("first", "second")))
    _drop_plural(word)
    _drop_tense(word)
    if re.search(".[^aeiouy][yY]$", word.text):
        word.replace(word.text[-1], "i")
    _drop_derivations(word)
    _drop_last_letter(word)
    return word.text.replace("Y", "y")


def _drop_plural(word: _Word) -> None:
    word.replace(word.ending("'s'", "'s", "'"))
    match word.ending("sses", "ied", "ies", "us", "ss", "s"):
        case "sses":
            word.replace("es")
        case "ied" | "ies":
            word.replace(word.text[-2:] if len(word.text) > 4 else word.text[-1])
        case "s" if _VOWEL.search(word.text[:-2]):
            word.replace("s")


def _drop_tense(word: _Word) -> None:
    suffix = word.ending("eedly", "eed", "ingly", "ing", "edly", "ed")
    if suffix.startswith("eed"):
        if word.first >= len(suffix):
            word.replace(suffix, "ee")
    elif suffix and _VOWEL.search(word.text.removesuffix(suffix)):
        word.replace(suffix)
        if word.ending("at", "bl", "iz"):
            word.text, word.first = word.text + "e", word.first + 1
            word.second += len(word.text) > 5 or word.first >= 3
        elif re.search(r"([bdfgmnprt])\1$", word.text):
            word.replace(word.text[-1])
        elif not word.first and _SHORT_SYLLABLE.search(word.text):
            word.text += "e"


def _drop_derivations(word: _Word) -> None:
    suffix = word.ending(*_DERIVATIONS)
    if suffix and word.first >= len(suffix) - (suffix in _AFTER_A_LETTER):
        is_short = word.second < len(suffix)
        word.replace(*_DERIVATIONS[suffix])
        word.second += is_short and suffix in _LEAVE_AN_E
    suffix = word.ending(*_ADJECTIVES)
    if suffix and (word.second if suffix == "ative" else word.first) >= len(suffix):
        word.replace(*_ADJECTIVES[suffix])
    suffix = word.ending(*_REMAINDERS)
    if suffix and word.second >= len(_REMAINDERS[suffix][0]):
        word.replace(*_REMAINDERS[suffix])


def _drop_last_letter(word: _Word) -> None:
    is_long = len(word.text) >= 4 and not _SHORT_SYLLABLE.search(word.text[:-1])
    if (word.second and word.ending("ll", "e")) or (word.first and word.ending("e") and is_long):
        word.replace(word.text[-1])
