"""The flags of the grounded method."""

from dataclasses import dataclass

from mscap_tf.support.checks import check_range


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
