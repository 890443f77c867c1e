"""The flags of MSCap's joint phase."""

import math
from dataclasses import dataclass

from mscap_tf.support.checks import check_choice, check_range, named_numbers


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
    feedback_clip: float = 0.0
    table_gradient: bool = True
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
        check_range(self, 0, math.inf, "feedback_clip")
        check_range(self, 1, 20, "critic_updates")
        check_choice(self, "critic_constraint", ("penalty", "clip"))
        check_range(self, 1, 4096, "translator_units")
        check_range(self, 2, 200, "rollout_length")
