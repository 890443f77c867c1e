"""The settings of the word-level models, which are also the flags of `train`."""

import math
from dataclasses import dataclass, field

from mscap_tf.data.config import DataConfig
from mscap_tf.model import MAX_BEAM_SIZE, MAX_LENGTH_PENALTY
from mscap_tf.papers.encoders.checkpoints import check_encoder_name
from mscap_tf.papers.mscap.config import JointConfig
from mscap_tf.support.checks import check_choice, check_range
from mscap_tf.training.config import RunConfig

METHODS = {
    "mscap": "mscap",
    "stylenet": "stylenet",
    "nic": "nic",
    "nic_ft": "nic_per_style",
    "finetuned": "nic_per_style",
    "multitask": "nic_per_style",
}
"""Each method, and the architecture that it trains."""

ARCHITECTURES = (*dict.fromkeys(METHODS.values()), "grounded")
MAX_CAPTION_LENGTH = 200


@dataclass(frozen=True)
class MethodConfig:
    """The method, and its likelihood training.

    Attributes:
        method: mscap, stylenet, or a baseline: nic, nic_ft (fine-tuned on paired
            styled captions), finetuned (on styled text) or multitask.
        seed: Decides the first weights, the batches and the dropout.
        min_word_count: A word seen less often is left out of the vocabulary.
        keep_styled_words: Keeps every word of the styled text however rare, as StyleNet does.
        epochs: Passes over the factual captions.
        batch_size: Sentences in a batch, over all workers.
        learning_rate: Adam's rate for likelihood training.
        final_rate_share: Every learning rate falls along a cosine to this share of itself.
            1 keeps it fixed.
        dropout: The share of photo features and of decoder outputs dropped in training.
        clip_norm: A gradient with a larger norm is scaled down to this.
        paired_share: For mscap, the share of a batch that is factual captions with photos.
            The rest is text, drawn evenly from the other styles.
        photo_dropout: The share of sentences with a photo that are learned without it, so that
            having a photo does not come to mean being factual.
        text_epochs: For nic_ft and finetuned, passes over each style's sentences.
        text_batch_size: The batch size where a style has steps of its own.
        text_learning_rate: The learning rate of those steps.
        learn_style_words: For stylenet, a style's steps also train the embedding and output rows
            of its own words: those that factual captions have far less often, or never.
        learn_factual_s: For stylenet, whether the factual `S` is trained, or stays the identity.
        photo_rate_share: For stylenet and the baselines, the photo projection's share of the rate.
        factor_rate_share: For stylenet, the share that `U`, `S` and `V` get.
        gate_rate_share: For mscap, the share that the gate's own weights get, in both phases. At
            the full rate they push it to 1 before the photo's projection is of any use.
    """

    method: str = "mscap"
    seed: int = 0
    min_word_count: int = 5
    keep_styled_words: bool = False
    epochs: float = 10
    batch_size: int = 80
    learning_rate: float = 5e-4
    final_rate_share: float = 1.0
    dropout: float = 0.5
    clip_norm: float = 5.0
    paired_share: float = 0.5
    photo_dropout: float = 0.1
    text_epochs: float = 5
    text_batch_size: int = 96
    text_learning_rate: float = 5e-4
    learn_style_words: bool = False
    learn_factual_s: bool = True
    photo_rate_share: float = 1.0
    factor_rate_share: float = 1.0
    gate_rate_share: float = 1.0

    def __post_init__(self) -> None:
        check_choice(self, "method", METHODS)
        check_range(self, 0, 2**31 - 1, "seed")
        check_range(self, 1, math.inf, "min_word_count")
        check_range(self, 1, 65536, "batch_size", "text_batch_size")
        check_range(self, 0, math.inf, "epochs", "text_epochs")
        check_range(self, 0, math.inf, "learning_rate", "text_learning_rate")
        check_range(self, 1e-6, math.inf, "clip_norm")
        for part in ("final", "photo", "factor", "gate"):
            check_range(self, 0, 1, f"{part}_rate_share")
        check_range(self, 0, 0.95, "dropout", "photo_dropout")
        check_range(self, 0.01, 1, "paired_share")


@dataclass(frozen=True)
class ModelConfig:
    """The sizes of a captioning model. The defaults are MSCap's.

    Attributes:
        word_size: The width of a word's embedding.
        style_size: The width of a style's embedding.
        units: The width of the LSTM.
        factors: The inner width of StyleNet's factored weights.
        photo_scale: For mscap, the spread that a new model scales the photos' features to. At 1
            `c_v` is several times as large as `c_l`, so the gate has to stay near 1.
        output_tanh: Whether the LSTM's output passes through tanh. StyleNet's Eq. 14 has none.
        styled_start: Whether StyleNet reads the photo through the style's `S`, or the factual one.
    """

    word_size: int = 512
    style_size: int = 20
    units: int = 512
    factors: int = 512
    output_tanh: bool = True
    styled_start: bool = True
    photo_scale: float = 1.0

    def __post_init__(self) -> None:
        check_range(self, 1, 4096, "word_size", "style_size", "units", "factors")
        check_range(self, 1e-3, 1e3, "photo_scale")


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
        factual_share: How far the factual style has a say in a styled caption, from 0 to 1.
    """

    beam_size: int = 3
    length_penalty: float = 0.7
    max_length: int = 30
    polite: bool = False
    avoid_repeats: bool = False
    factual_share: float = 0.0

    def __post_init__(self) -> None:
        check_range(self, 1, MAX_BEAM_SIZE, "beam_size")
        check_range(self, 0, MAX_LENGTH_PENALTY, "length_penalty")
        check_range(self, 2, MAX_CAPTION_LENGTH, "max_length")
        check_range(self, 0, 1, "factual_share")


@dataclass(frozen=True)
class PhotoConfig:
    """How photos become features.

    Attributes:
        encoder: siglip, resnet18, resnet50, resnet101, resnet152, pixels (for the demo), an
            hf:// address, or a folder with config.json and model.safetensors.
        features: An .npz with `ids` and `features`, used in place of the photos. May be repeated.
    """

    encoder: str = "resnet50"
    features: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.features:  # Features may come from a network that this package lacks.
            check_encoder_name(self.encoder)


@dataclass(frozen=True)
class SelectionConfig:
    """Where a run starts, and how its best model is chosen.

    Attributes:
        init_from: A model folder of the same sizes, to take the vocabulary and weights from.
        validations: How many times each phase is scored on the validation photos.
        validation_photos: How many of those photos are used.
    """

    init_from: str = ""
    validations: int = 6
    validation_photos: int = 200

    def __post_init__(self) -> None:
        check_range(self, 1, math.inf, "validations", "validation_photos")


@dataclass(frozen=True)
class TrainConfig:
    run: RunConfig = field(default_factory=RunConfig)
    data: DataConfig = field(default_factory=DataConfig)
    photos: PhotoConfig = field(default_factory=PhotoConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    method: MethodConfig = field(default_factory=MethodConfig)
    joint: JointConfig = field(default_factory=JointConfig)
    decoding: DecodingConfig = field(default_factory=DecodingConfig)
    selection: SelectionConfig = field(default_factory=SelectionConfig)

    MAIN_FLAGS = frozenset(
        "model_dir dry_run dataset data_dir captions images style_text styles encoder features "
        "units method epochs batch_size learning_rate joint_steps init_from".split()
    )
