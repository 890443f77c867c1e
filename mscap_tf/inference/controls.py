"""What a caller can ask of a model's captions."""

from dataclasses import dataclass, replace

from mscap_tf.decoding.config import DecodingConfig
from mscap_tf.support.errors import InputError
from mscap_tf.support.settings import check_range

MAX_STRENGTH = 2
MAX_CAPTIONS = 32
MAX_BLOCKED_WORDS = 5000


@dataclass(frozen=True)
class SearchOverrides:
    """Beam search, where not as the model says.

    Attributes:
        beam_size: How many unfinished captions beam search keeps.
        length_penalty: 0 favours short captions, and 1 is neutral.
    """

    beam_size: int | None = None
    length_penalty: float | None = None

    def __post_init__(self) -> None:
        self.applied_to(DecodingConfig())

    def applied_to(self, config: DecodingConfig) -> DecodingConfig:
        return replace(config, **{k: value for k, value in vars(self).items() if value is not None})


@dataclass(frozen=True)
class Controls:
    """Which captions to write.

    Attributes:
        style: The styles, separated by commas. By default, all that the model has.
        style_strength: From 0, which is factual, to 2.
        num_captions: How many different captions to write in each style.
        block_words: Words that no caption may have, nor their plurals, separated by commas.
        temperature: Above 0, words are sampled at this temperature in place of beam search.
        seed: Decides what is sampled.
    """

    style: tuple[str, ...] = ()
    style_strength: float = 1.0
    num_captions: int = 1
    block_words: tuple[str, ...] = ()
    temperature: float = 0.0
    seed: int = 0
    search: SearchOverrides = SearchOverrides()

    def __post_init__(self) -> None:
        check_range(self, 0, MAX_STRENGTH, "style_strength")
        check_range(self, 1, MAX_CAPTIONS, "num_captions")
        if len(self.blocked) > MAX_BLOCKED_WORDS:
            raise InputError(f"block_words has more than the limit of {MAX_BLOCKED_WORDS:,} words")
        check_range(self, 0, 10, "temperature")

    @property
    def blocked(self) -> list[str]:
        """`block_words`, one word each."""
        return " ".join(self.block_words).replace(",", " ").split()
