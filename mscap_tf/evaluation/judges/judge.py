"""What the two judges have in common."""

from collections.abc import Mapping, Sequence
from typing import Protocol, Self

import numpy as np

from mscap_tf.evaluation.words import Words


class Judge(Protocol):
    """A classifier of S styles, the first being factual, with 2S - 1 outputs.

    The first S logits choose among all styles. Each later one sets a style against factual.
    """

    def __init__(self, vocabulary: Sequence[str], weights: Mapping[str, np.ndarray]) -> None: ...

    @property
    def vocabulary(self) -> Sequence[str]: ...

    @property
    def weights(self) -> Mapping[str, np.ndarray]: ...

    @classmethod
    def train(cls, classes: Sequence[Sequence[Words]]) -> Self:
        """Learns from each style's sentences, giving the styles equal weight."""

    def logits(self, sentences: Sequence[Words]) -> np.ndarray:
        """Returns [sentences, 2S - 1]."""
