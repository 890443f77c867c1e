"""What every reader produces and everything downstream consumes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

FACTUAL = "factual"
"""The style of the paired captions. It always comes first in a list of styles."""
FACTUAL_NUMBER = 0


@dataclass(frozen=True, slots=True)
class Sentence:
    """One sentence as its author wrote it, and the photo or clip that it describes, if known."""

    text: str
    style: str = FACTUAL
    photo_id: str | None = None


@dataclass(frozen=True)
class Split:
    """Photos or clips by id, with their captions in any style.

    A path is None when the file is absent, which is fine if a features file has that id.
    """

    photos: Mapping[str, Path | None]
    captions: tuple[Sentence, ...]


@dataclass(frozen=True)
class Corpus:
    """Everything that one experiment learns from and is scored on.

    Attributes:
        styles: Style names, `FACTUAL` first.
        train: The training photos with their factual captions.
        style_text: Training sentences of the other styles. Their `photo_id` names the source
            photo where known, for barring it from a match and for the paired baseline only.
        held_out: Splits to score on, by name: "val" always, often "test".
        extra_factual: Factual sentences about other kinds of scenes, with no photos.
    """

    styles: tuple[str, ...]
    train: Split
    style_text: tuple[Sentence, ...]
    held_out: Mapping[str, Split]
    extra_factual: tuple[Sentence, ...] = ()
