"""Porter's (1980) stemmer with NLTK's amendments, which is the one that rouge-score uses.

Stemming is most of the cost of ROUGE on new text. NLTK tries each rule in turn; here a step is skipped unless
the word has one of its suffixes. The stems are the same.
"""

from collections.abc import Callable, Mapping
from string import ascii_lowercase, digits

_IRREGULAR = {
    "skies": "sky", "dying": "die", "lying": "lie", "tying": "tie",
    "innings": "inning", "outings": "outing", "cannings": "canning",
    **{word: word for word in ("sky", "news", "inning", "outing", "canning", "howe", "proceed", "exceed", "succeed")},
}  # fmt: skip
_STEP_2 = {
    "ational": "ate", "tional": "tion", "enci": "ence", "anci": "ance", "izer": "ize", "bli": "ble", "entli": "ent",
    "eli": "e", "ousli": "ous", "ization": "ize", "ation": "ate", "ator": "ate", "alism": "al", "iveness": "ive",
    "fulness": "ful", "ousness": "ous", "aliti": "al", "iviti": "ive", "biliti": "ble", "fulli": "ful",
}  # fmt: skip
_STEP_3 = {"icate": "ic", "ative": "", "alize": "al", "iciti": "ic", "ical": "ic", "ful": "", "ness": ""}
_STEP_4 = dict.fromkeys((
    "al", "ance", "ence", "er", "ic", "able", "ible", "ant", "ement", "ment", "ent", "ou", "ism", "ate", "iti",
    "ous", "ive", "ize",
), "")  # fmt: skip
_SHAPES = {ord(letter): "v" if letter in "aeiou" else "c" for letter in ascii_lowercase + digits if letter != "y"}


def stem(word: str) -> str:
    """The stem of a word of three or more lower-case ASCII letters and digits."""
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    for suffixes, step in _STEPS:
        if word.endswith(suffixes):
            word = step(word)
    return word


def _shape(word: str) -> str:
    """Each letter as a consonant or a vowel: `toy` is `cvc`. A y is a vowel only after a consonant."""
    shape = word.translate(_SHAPES)
    while "y" in shape:
        before, _, after = shape.partition("y")
        shape = before + ("v" if before.endswith("c") else "c") + after
    return shape


def _measure(word: str) -> int:
    return _shape(word).count("vc")


def _is_short(word: str) -> bool:
    """Whether the word is one short syllable, such as `hop`, whose final e matters."""
    shape = _shape(word)
    return shape == "vc" or (shape.count("vc") == 1 and shape.endswith("cvc") and word[-1] not in "wxy")


def _replace(word: str, rules: Mapping[str, str], least_measure: int) -> str:
    """Apply the rule with the longest suffix, if enough of the word comes before it."""
    for start in range(-7, -1):
        if (suffix := word[start:]) in rules:
            root = word.removesuffix(suffix)
            return root + rules[suffix] if _measure(root) >= least_measure else word
    return word


def _plural(word: str) -> str:
    if word.endswith("sses") or (word.endswith("ies") and len(word) != 4):
        return word[:-2]
    return word if word.endswith("ss") else word[:-1]


def _participle(word: str) -> str:
    if word.endswith("ied"):
        return word[:-1] if len(word) == 4 else word[:-2]
    if word.endswith("eed"):
        return word[:-1] if _measure(word[:-3]) > 0 else word
    root = word[:-2] if word.endswith("ed") else word[:-3]
    shape = _shape(root)
    if "v" not in shape:
        return word
    if root[-2:-1] == root[-1] and shape[-1] == "c":
        return root if root[-1] in "lsz" else root[:-1]
    return root + "e" if root.endswith(("at", "bl", "iz")) or _is_short(root) else root


def _final_e(word: str) -> str:
    return word[:-1] if _measure(word[:-1]) > 0 and not _is_short(word[:-1]) else word


_STEPS: tuple[tuple[str | tuple[str, ...], Callable[[str], str]], ...] = (
    ("s", _plural),
    (("ed", "ing"), _participle),
    ("y", lambda word: word[:-1] + "i" if len(word) > 2 and _shape(word)[-2] == "c" else word),
    ("alli", lambda word: word[:-2] if _measure(word[:-4]) > 0 else word),
    (tuple(_STEP_2), lambda word: _replace(word, _STEP_2, 1)),
    ("logi", lambda word: word[:-1] if _measure(word[:-3]) > 0 else word),
    (tuple(_STEP_3), lambda word: _replace(word, _STEP_3, 1)),
    (
        (*_STEP_4, "sion", "tion"),
        lambda word: _replace(word, {"ion": ""} if word.endswith("ion") else _STEP_4, 2),
    ),
    ("e", _final_e),
    ("ll", lambda word: word[:-1] if _measure(word[:-1]) > 1 else word),
)
