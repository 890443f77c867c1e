"""The settings of the word-level models, which are also the flags of `train`.

The defaults are the values that work. `experiments/paper.flags` has the papers' own, and the
comments in `mscap.flags` and `stylenet.flags` give the reason for each difference.
"""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

from mscap_tf.data.config import DataConfig
from mscap_tf.errors import InputError
from mscap_tf.model import MAX_BEAM_SIZE, MAX_LENGTH_PENALTY
from mscap_tf.siglip import checkpoint as siglip
from mscap_tf.support.checks import check_choice, check_range, named_numbers
from mscap_tf.training.run_folder import RunConfig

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

UNRECORDED = {
    "polite": False,
    "avoid_repeats": False,
    "styled_start": True,
    "learn_factual_s": True,
    "table_gradient": True,
    "feedback_clip": 0.0,
    "photo_scale": 1.0,
    "photo_rate_share": 1.0,
    "factor_rate_share": 1.0,
    "gate_rate_share": 1.0,
}
"""What a stored model or run was made with if it is older than the flag, and so lacks it."""

HUB_PREFIX = "hf://"
CONFIG_FILE = "config.json"
CHECKPOINT_FILES = (CONFIG_FILE, "model.safetensors")

PIXELS = "pixels"
"""The encoder with no weights: the photo itself at 16x16, for the demo and for tests."""

PRETRAINED = {
    "resnet18": "hf://timm/resnet18.a1_in1k",
    "resnet50": "hf://timm/resnet50.a1_in1k",
    "resnet101": "hf://timm/resnet101.a1_in1k",
    "resnet152": "hf://timm/resnet152.a1_in1k",
    "siglip": f"hf://{siglip.REPOSITORY}",
}

_HUB_ADDRESS = re.compile(rf"{HUB_PREFIX}\w[\w.-]*/\w[\w.-]*", re.ASCII)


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
    learning_rate: float = 1.5e-3
    final_rate_share: float = 0.05
    dropout: float = 0.4
    clip_norm: float = 5.0
    paired_share: float = 0.6
    photo_dropout: float = 0.1
    text_epochs: float = 5
    text_batch_size: int = 96
    text_learning_rate: float = 2e-3
    learn_style_words: bool = True
    learn_factual_s: bool = False
    photo_rate_share: float = 0.1
    factor_rate_share: float = 0.2
    gate_rate_share: float = 0.03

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
class JointConfig:
    """MSCap's joint phase.

    Attributes:
        warm_up_steps: Steps that train the critic, classifier and translator alone.
        joint_steps: Steps of all four networks together (Eq. 8).
        joint_learning_rate: The generator's learning rate.
        critic_learning_rate: The critic's and the classifier's.
        translator_learning_rate: The translator's.
        adversarial_weight: Of the Wasserstein loss (Eq. 5). 0 leaves the critic out.
        classification_weight: Of the style loss (Eq. 6). 0 leaves the classifier out.
        translation_weight: Of the back-translation loss (Eq. 7). 0 leaves the translator out.
        likelihood_weight: Of the pretraining loss (Eq. 4), which the paper drops in this phase.
        content_weight: Of the likelihood of a photo's factual caption in whichever style was asked
            for. It keeps a style from bringing its own subjects. The paper has no such term.
        content_scale: STYLE=NUMBER, a factor on that weight for one style. May be repeated.
        temperature: Of the soft words (Eq. 3).
        final_temperature: If above 0, the temperature anneals to this geometrically.
        gumbel_scale: Gumbel noise on the soft words' logits. 0, the paper's, follows the likeliest
            words; 1 samples from the model.
        feedback_gradient: Whether the gradient also runs back through each soft word that the
            generator reads. It does in the paper, and grows by up to 1 / temperature a word.
        feedback_clip: If above 0, the largest norm of that gradient, for one word of one caption.
        table_gradient: Whether Eq. 8 also changes the word and style embeddings where the critic,
            classifier and translator read them, which lowers it without changing any caption.
        critic_updates: Critic updates, each on a fresh batch, for one of the generator.
        critic_constraint: What keeps the critic Lipschitz: penalty (on its gradient) or clip.
        classifier_learns_generated: Whether the classifier also learns from generated captions,
            as Eq. 6 has it. The generator can then teach it a private code.
        translator_units: The width of the translator's GRUs.
        rollout_length: The most tokens in a soft caption.
    """

    warm_up_steps: int = 300
    joint_steps: int = 200
    joint_learning_rate: float = 3e-4
    critic_learning_rate: float = 5e-4
    translator_learning_rate: float = 2e-3
    adversarial_weight: float = 2.0
    classification_weight: float = 5.0
    translation_weight: float = 25.0
    likelihood_weight: float = 3.0
    content_weight: float = 0.75
    content_scale: tuple[str, ...] = ()
    temperature: float = 0.6
    final_temperature: float = 0.0
    gumbel_scale: float = 0.0
    feedback_gradient: bool = True
    feedback_clip: float = 0.3
    table_gradient: bool = False
    critic_updates: int = 5
    critic_constraint: str = "penalty"
    classifier_learns_generated: bool = False
    translator_units: int = 256
    rollout_length: int = 20

    def __post_init__(self) -> None:
        check_range(self, 0, math.inf, "warm_up_steps", "joint_steps", "final_temperature")
        for part in ("joint", "critic", "translator"):
            check_range(self, 0, math.inf, f"{part}_learning_rate")
        for loss in ("adversarial", "classification", "translation", "likelihood", "content"):
            check_range(self, 0, math.inf, f"{loss}_weight")
        named_numbers(self, "content_scale")
        check_range(self, 1e-3, math.inf, "temperature")
        check_range(self, 0, 10, "gumbel_scale")
        check_range(self, 0, math.inf, "feedback_clip")
        check_range(self, 1, 20, "critic_updates")
        check_choice(self, "critic_constraint", ("penalty", "clip"))
        check_range(self, 1, 4096, "translator_units")
        check_range(self, 2, 200, "rollout_length")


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
    styled_start: bool = False
    photo_scale: float = 0.25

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

    beam_size: int = 2
    length_penalty: float = 0.8
    max_length: int = 30
    polite: bool = True
    avoid_repeats: bool = True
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


def check_encoder_name(name: str) -> None:
    """Raises `InputError` unless `name` is a known name, a hub address or a checkpoint folder."""
    if name == PIXELS or name in PRETRAINED or _HUB_ADDRESS.fullmatch(name):
        return
    folder = Path(name).expanduser()
    if not name or not folder.is_dir():
        raise InputError(
            f"unknown encoder {name!r}: choose {', '.join([*PRETRAINED, PIXELS])}, "
            f"an address such as {PRETRAINED['resnet50']}, or a folder"
        )
    for file_name in CHECKPOINT_FILES:
        if not (folder / file_name).is_file():
            raise InputError(f"{folder}: not an encoder: it has no {file_name}")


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

    UNRECORDED = UNRECORDED
    MAIN_FLAGS = frozenset(
        "model_dir dry_run dataset data_dir captions images style_text styles encoder features "
        "units method epochs batch_size learning_rate joint_steps init_from".split()
    )
