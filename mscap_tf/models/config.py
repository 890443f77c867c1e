"""Which captioning model to build, and how large."""

from dataclasses import dataclass

from mscap_tf.support.settings import check_choice, check_range

ARCHITECTURES = ("mscap", "stylenet", "nic", "nic_per_style", "grounded")


@dataclass(frozen=True)
class ModelConfig:
    """The sizes of a captioning model. The defaults are MSCap's.

    Attributes:
        word_size: The width of a word's embedding.
        style_size: The width of a style's embedding.
        units: The width of the LSTM.
        factors: The inner width of StyleNet's factored weights.
        output_tanh: Whether the LSTM's output passes through tanh. StyleNet's Eq. 14 has none.
        styled_start: Whether StyleNet reads the photo through the style's `S`, or the factual one.
        map_words: For grounded, how many of the commonest words its map from text to features has.
    """

    word_size: int = 512
    style_size: int = 20
    units: int = 512
    factors: int = 512
    output_tanh: bool = True
    styled_start: bool = True
    map_words: int = 3000

    def __post_init__(self) -> None:
        check_range(self, 1, 4096, "word_size", "style_size", "units", "factors")
        check_range(self, 5, 20_000, "map_words")


@dataclass(frozen=True)
class Blueprint:
    """All that it takes to build a model: its config, and the sizes that its data decides.

    `earlier_vocabularies` has the vocabulary's size before each style that `add_style` added.
    """

    architecture: str
    config: ModelConfig
    vocabulary_size: int
    style_count: int
    feature_size: int
    earlier_vocabularies: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        check_choice(self, "architecture", ARCHITECTURES)
        sizes = [*self.earlier_vocabularies, self.vocabulary_size]
        if sizes != sorted(sizes) or sizes[0] < 1 or len(sizes) > self.style_count:
            raise ValueError("its added styles do not fit its styles and words")
