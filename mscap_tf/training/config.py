"""How a model is trained."""

import math
from dataclasses import dataclass

from mscap_tf.support.settings import check_choice, check_range, named_numbers

METHODS = {
    "mscap": "mscap",
    "stylenet": "stylenet",
    "nic": "nic",
    "nic_ft": "nic_per_style",
    "finetuned": "nic_per_style",
    "multitask": "nic_per_style",
    "grounded": "grounded",
}
"""Each method, and the architecture that it trains."""


@dataclass(frozen=True)
class MethodConfig:
    """The method, and its likelihood training.

    Attributes:
        method: grounded, mscap, stylenet, or a baseline: nic, nic_ft (fine-tuned on paired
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
        photo_dropout: The share of sentences with a photo that are learned without it: for mscap,
            so that having a photo does not come to mean being factual, and for grounded, so that
            guidance can tell what the photo adds.
        text_epochs: For nic_ft and finetuned, passes over each style's sentences.
        text_batch_size: The batch size where a style has steps of its own.
        text_learning_rate: The learning rate of those steps.
        learn_style_words: For stylenet, a style's steps also train the embedding and output rows
            of its own words: those that factual captions have far less often, or never.
        learn_factual_s: For stylenet, whether the factual `S` is trained, or stays the identity.
        photo_rate_share: For stylenet and the baselines, the photo projection's share of the rate.
        factor_rate_share: For stylenet, the share that `U`, `S` and `V` get.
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

    def __post_init__(self) -> None:
        check_choice(self, "method", METHODS)
        check_range(self, 0, 2**31 - 1, "seed")
        check_range(self, 1, math.inf, "min_word_count")
        check_range(self, 1, 65536, "batch_size", "text_batch_size")
        check_range(self, 0, math.inf, "epochs", "text_epochs")
        check_range(self, 0, math.inf, "learning_rate", "text_learning_rate")
        check_range(self, 1e-6, math.inf, "clip_norm")
        check_range(self, 0, 1, "final_rate_share", "photo_rate_share", "factor_rate_share")
        check_range(self, 0, 0.95, "dropout", "photo_dropout")
        check_range(self, 0.01, 1, "paired_share")


@dataclass(frozen=True)
class JointConfig:
    """MSCap's joint phase. The defaults are the paper's, where it gives one.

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
        critic_updates: Critic updates, each on a fresh batch, for one of the generator.
        critic_constraint: What keeps the critic Lipschitz: penalty (on its gradient) or clip.
        classifier_learns_generated: Whether the classifier also learns from generated captions,
            as Eq. 6 has it. The generator can then teach it a private code.
        translator_units: The width of the translator's GRUs.
        rollout_length: The most tokens in a soft caption.
    """

    warm_up_steps: int = 0
    joint_steps: int = 1000
    joint_learning_rate: float = 5e-5
    critic_learning_rate: float = 5e-5
    translator_learning_rate: float = 5e-4
    adversarial_weight: float = 0.2
    classification_weight: float = 1.0
    translation_weight: float = 5.0
    likelihood_weight: float = 0.0
    content_weight: float = 0.0
    content_scale: tuple[str, ...] = ()
    temperature: float = 0.1
    final_temperature: float = 0.0
    gumbel_scale: float = 0.0
    feedback_gradient: bool = True
    critic_updates: int = 5
    critic_constraint: str = "penalty"
    classifier_learns_generated: bool = True
    translator_units: int = 512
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
        check_range(self, 1, 20, "critic_updates")
        check_choice(self, "critic_constraint", ("penalty", "clip"))
        check_range(self, 1, 4096, "translator_units")
        check_range(self, 2, 200, "rollout_length")


@dataclass(frozen=True)
class GroundingConfig:
    """The grounded method, in which a sentence with no photo gets a stand-in for one.

    Attributes:
        style_repeats: Passes over the styled text, for each over the paired captions.
        scene_repeats: The same for captions of other scenes. 0 leaves them out.
        stand_in_share: The share of factual captions that get a stand-in made from their words,
            so that a stand-in does not come to mean a style.
        stand_in_noise: At 1, a stand-in differs from its sentence as much as a real photo does.
    """

    style_repeats: float = 1.0
    scene_repeats: float = 0.5
    stand_in_share: float = 0.2
    stand_in_noise: float = 0.8

    def __post_init__(self) -> None:
        check_range(self, 0.01, 100, "style_repeats")
        check_range(self, 0, 100, "scene_repeats", "stand_in_noise")
        check_range(self, 0, 1, "stand_in_share")


@dataclass(frozen=True)
class RunConfig:
    """Where and how a run is carried out. A resumed run may change any of these.

    Attributes:
        model_dir: The folder for the model, its checkpoints and its TensorBoard logs. A run that
            is already there is resumed.
        checkpoint_seconds: The time between checkpoints.
        distribute: off, mirrored (this machine's GPUs) or multi_worker (as TF_CONFIG describes).
        precision: float32, or mixed_bfloat16 for matrix products in 16 bits.
        eager: Runs each step as plain Python, for a debugger.
        dry_run: Prints the summary of the data, and stops.
    """

    model_dir: str = "runs/model"
    checkpoint_seconds: float = 120
    distribute: str = "off"
    precision: str = "float32"
    eager: bool = False
    dry_run: bool = False

    def __post_init__(self) -> None:
        check_range(self, 0, math.inf, "checkpoint_seconds")
        check_choice(self, "distribute", ("off", "mirrored", "multi_worker"))
        check_choice(self, "precision", ("float32", "mixed_bfloat16"))
