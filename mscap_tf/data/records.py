"""What every reader produces and everything downstream consumes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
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


@dataclass(frozen=True, slots=True)
class Entry:
    """One caption of one photo or clip.

    Attributes:
        photo: The path, file name or id that the file gives, with forward slashes.
        text: The caption, on one line.
        style: Its style.
        split: "train", "val" or "test", if the file says.
        alias: The id that the file gives beside the photo's name, if any.
    """

    photo: str
    text: str
    style: str = FACTUAL
    split: str | None = None
    alias: str = field(default="", compare=False)

    @property
    def file_name(self) -> str:
        return self.photo.rpartition("/")[2]

    def caption(self, photo_id: str | None = None) -> Sentence:
        """Returns the record, whose photo is known by its file name unless `photo_id` is given."""
        return Sentence(self.text, self.style, photo_id or self.file_name)
