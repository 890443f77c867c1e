"""The words that a model knows, their ids, and how they are written in a sentence."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Self

PAD, START, END, UNKNOWN = range(4)

STOPS = ".!?"
_ATTACHED = frozenset([*",.;:!?%", "n't", "'s", "'re", "'ve", "'ll", "'d", "'m"])
_SPECIALS = ("<pad>", "<start>", "<end>", "<unk>")


class Vocabulary:
    """Maps tokens to ids and back.

    Attributes:
        words: The ordinary words, as given.
        tokens: The four special tokens, then `words`. A token's index is its id.
    """

    def __init__(self, words: Sequence[str]) -> None:
        self.words = tuple(words)
        self.tokens = _SPECIALS + self.words
        self._ids = {word: index for index, word in enumerate(self.words, len(_SPECIALS))}

    @classmethod
    def build(
        cls,
        factual: Iterable[list[str]],
        styled: Iterable[list[str]],
        min_count: int,
        keep_styled_words: bool = False,
    ) -> Self:
        """Keeps the words seen at least `min_count` times, commonest first, then by alphabet.

        `keep_styled_words` is StyleNet's rule: a word of the styled text is kept however rare.
        """
        styled_counts = Counter(chain.from_iterable(styled))
        counts = Counter(chain.from_iterable(factual)) + styled_counts
        kept = [
            word
            for word, count in counts.items()
            if count >= min_count or (keep_styled_words and word in styled_counts)
        ]
        return cls(sorted(kept, key=lambda word: (-counts[word], word)))

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, tokens: Iterable[str]) -> list[int]:
        """Returns one id per token, with no `START` or `END`."""
        return [self._ids.get(token, UNKNOWN) for token in tokens]


def surface(token: str) -> str:
    """Returns the token as it appears in running text, with its leading space if it has one."""
    if token in _ATTACHED:
        return token
    return " I" if token == "i" else f" {token}"


def opening(token: str) -> str:
    """Returns the token as it appears at the start of a sentence."""
    return token[:1].upper() + token[1:]


def pieces(tokens: Iterable[str]) -> list[str]:
    """Returns each token's part of the text, with a capital first and a full stop last."""
    parts: list[str] = []
    for token in tokens:
        parts.append(surface(token) if parts else opening(token))
    if parts and parts[-1][-1] not in STOPS:
        parts[-1] += "."
    return parts
