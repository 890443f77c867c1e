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
        avoid_repeats: Never stutters, as in "a woman and a woman", and seldom repeats a word.
        photo_guidance: How much to favour the words that the photo makes likelier.
        style_guidance: For grounded, how much to favour a style's own words, until its goal is met.
        style_goal: How much style a caption should have. One strong word gives 2 to 4.
        plain_ending_cost: What it costs to end a caption, for each unit of that goal not yet met.
        style_variety: How much photos differ in which of a style's words they favour.
        factual_share: How far the factual style has a say in the other words, from 0 to 1.
    """

    beam_size: int = 3
    length_penalty: float = 0.7
    max_length: int = 30
    polite: bool = False
    avoid_repeats: bool = False
    photo_guidance: float = 0.0
    style_guidance: float = 0.0
    style_goal: float = 0.0
    plain_ending_cost: float = 0.0
    style_variety: float = 0.0
    factual_share: float = 0.0

    def __post_init__(self) -> None:
        check_range(self, 1, MAX_BEAM_SIZE, "beam_size")
        check_range(self, 0, 4, "length_penalty")
        check_range(self, 2, MAX_CAPTION_LENGTH, "max_length")
        check_range(self, 0, 10, "photo_guidance", "style_guidance", "style_variety")
        check_range(self, 0, 10, "style_goal", "plain_ending_cost")
        check_range(self, 0, 1, "factual_share")

    @property
    def is_guided(self) -> bool:
        return any((self.photo_guidance, self.style_goal, self.style_variety, self.factual_share))
