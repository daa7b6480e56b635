"""The words that ROUGE counts: rouge-score's for English, and Unicode's where that would lose letters."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from unicodedata import normalize

import regex

from lmrl.metrics.porter import stem

Tokenizer = Callable[[str], list[str]]

# Scripts with no spaces between words. Complex_Context covers Thai, Lao, Khmer and Burmese.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Line_Break=Complex_Context}]"
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_WORD = regex.compile(
    rf"(?V1) [[\p{{L}}\p{{N}}]&&{_UNSPACED}] \p{{M}}* | (?: [[\p{{L}}\p{{N}}]--{_UNSPACED}] \p{{M}}* )+", regex.VERBOSE
)
_ACCENTED = regex.compile(r"(?V1)\b[a-z]*+[\p{Ll}&&\p{Latin}--[a-zﬀ-ﬆ]]\p{L}*")
_FOREIGN = regex.compile(
    r"""(?V1)
    (?! \p{Greek}$ ) .* [\p{L}--\p{Latin}--\p{Common}]  # another script, but not a lone Greek letter, a symbol
    | (?! \p{Lu} ) .* [đơưạ-ỹ]                          # Vietnamese, but not a name
    """,
    regex.VERBOSE,
)


def is_accented(references: Sequence[str], language: str | None = None) -> bool:
    """Whether they are in a language whose letters a-z cannot spell. English borrows only names and a word or two."""
    if language:
        return re.split("[-_]", language.lower())[0] not in ("en", "eng", "english")
    found = [word for text in references if not text.isascii() for word in _ACCENTED.findall(normalize("NFC", text))]
    return len(set(found)) >= 5 and 100 * len(found) > sum(len(text.split()) for text in references)


def tokenizer_for(reference: str, accented: bool = False) -> Tokenizer:
    """rouge-score's tokenizer, unless it would lose much of this reference.

    Only references decide, so that every sample for one is measured in the same way.
    """
    if accented:
        return unicode_words
    if reference.isascii():
        return ascii_words
    if not _ASCII_WORD.search(reference.lower()) or _is_common(_FOREIGN, reference):
        return unicode_words
    return ascii_words


def ascii_words(text: str) -> list[str]:
    """Stemmed runs of a-z and 0-9, exactly as rouge-score finds them."""
    return list(map(_stemmed, _ASCII_WORD.findall(text.lower())))


def unicode_words(text: str) -> list[str]:
    """Runs of letters and digits, or single characters in a script without spaces. ASCII words are stemmed."""
    return list(map(_stemmed, _WORD.findall(normalize("NFKC", text).casefold())))


def is_unspaced(text: str) -> bool:
    """Whether much of the text is in a script that puts no spaces between words."""
    return not text.isascii() and _is_common(regex.compile(_UNSPACED), text)


def count_words(text: str) -> int:
    """The words between spaces or, in a script without them, the characters."""
    return len(unicode_words(text) if is_unspaced(text) else text.split())


def _is_common(pattern: regex.Pattern[str], text: str) -> bool:
    """Whether more than a third of the words, numbers aside, match."""
    words = [word for word in _WORD.findall(normalize("NFKC", text)) if not word.isdigit()]
    return 3 * sum(1 for word in words if not word.isascii() and pattern.match(word)) > len(words)


@lru_cache(maxsize=2**16)
def _stemmed(word: str) -> str:
    return stem(word) if len(word) > 3 and word.isascii() else word
