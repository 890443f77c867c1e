"""How words are chosen."""

from dataclasses import dataclass

from mscap_tf.support.settings import check_range

MAX_BEAM_SIZE = 64
MAX_CAPTION_LENGTH = 200


@dataclass(frozen=True)
class DecodingConfig:
    """How words are chosen.

    Attributes:
        beam_size: How many unfinished captions beam search keeps.
        length_penalty: A caption's log-probability is divided by its length to this power, so 0
            favours short captions and 1 is neutral.
        max_length: The most tokens in a caption. Longer training sentences are cut to it.
        polite: Never writes an insult, a slur or swearing, and learns from no sentence with one.
        avoid_repeats: Never writes a word twice in a row, or a pair such as "a woman" twice.
        photo_guidance: How much to favour the words that the photo makes likelier.
    """

    beam_size: int = 3
    length_penalty: float = 0.7
    max_length: int = 30
    polite: bool = False
    avoid_repeats: bool = False
    photo_guidance: float = 0.0

    def __post_init__(self) -> None:
        check_range(self, 1, MAX_BEAM_SIZE, "beam_size")
        check_range(self, 0, 4, "length_penalty")
        check_range(self, 2, MAX_CAPTION_LENGTH, "max_length")

    @property
    def is_guided(self) -> bool:
        return bool(self.photo_guidance)
