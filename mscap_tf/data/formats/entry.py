"""What a caption file says, before its photos are looked for."""

from dataclasses import dataclass, field

from mscap_tf.data.records import FACTUAL, Sentence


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
