"""The words that the text metrics count."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from mscap_tf.data import tokenizer
from mscap_tf.data.records import FACTUAL, Corpus

Words = tuple[str, ...]

_WORD = re.compile(r"\w+(?:['-]\w+)*")


def plain_words(text: str) -> Words:
    """The words as a reader counts them, in lower case. Needs no TensorFlow."""
    return tuple(_WORD.findall(text.lower().replace("\u2019", "'")))


def split_words(texts: Iterable[str]) -> list[Words]:
    """Tokenizes and drops punctuation, which tells more about a data set than about a style."""
    return [
        tuple(token for token in tokens if not _is_punctuation(token))
        for tokens in tokenizer.tokenize(list(texts))
    ]


def split_references(references: Mapping[str, Sequence[str]]) -> dict[str, list[Words]]:
    words = iter(split_words(text for texts in references.values() for text in texts))
    return {photo: [next(words) for _ in texts] for photo, texts in references.items()}


def _is_punctuation(token: str) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in token)


def ngrams(words: Sequence[str], order: int) -> Iterator[Words]:
    """Yields each run of `order` words."""
    return zip(*(words[start:] for start in range(order)), strict=False)


def words_and_pairs(words: Words) -> list[str]:
    """The features of the linear style classifiers."""
    return [*words, *map(" ".join, ngrams(words, 2))]


@dataclass(frozen=True)
class TrainingText:
    """All the text that a scorer may learn from.

    Attributes:
        by_style: Each style's training sentences, in the corpus's order of styles. Only the
            factual style is there if it has none.
        extra_factual: Factual sentences about other kinds of scenes.
    """

    by_style: Mapping[str, Sequence[Words]]
    extra_factual: Sequence[Words] = ()

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        captions = [*corpus.train.captions, *corpus.style_text]
        by_style: dict[str, list[Words]] = {style: [] for style in corpus.styles}
        for caption, words in zip(captions, split_words(c.text for c in captions), strict=True):
            by_style[caption.style].append(words)
        by_style = {style: own for style, own in by_style.items() if own or style == FACTUAL}
        return cls(by_style, split_words(caption.text for caption in corpus.extra_factual))

    @property
    def judged_styles(self) -> list[str]:
        """Those that judges can learn to tell apart: factual and at least one more, or none."""
        return list(self.by_style) if self.by_style[FACTUAL] and len(self.by_style) > 1 else []

    def classes(self) -> dict[str, Sequence[Words]]:
        """A classifier's examples. Without the other scenes it learns topics as if styles."""
        return {**self.by_style, FACTUAL: [*self.by_style[FACTUAL], *self.extra_factual]}
