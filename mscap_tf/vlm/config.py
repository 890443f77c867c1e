"""The flags of `train --method=voices`."""

import math
from dataclasses import dataclass

from mscap_tf.support.checks import check_range
from mscap_tf.training.run_folder import RunConfig
from mscap_tf.vlm.base import SMOLVLM


@dataclass(frozen=True)
class SourcesConfig:
    """What the adapter learns from.

    Attributes:
        method: voices, which trains an adapter on SmolVLM.
        base: A SmolVLM: hf://OWNER/NAME@REVISION, or a folder.
        corpus: A folder of scenes and patterns. By default, the package's own.
        data_dir: The folder whose more_photos/ has the photos that the corpus describes.
        init_from: A model folder of this kind to go on from.
    """

    method: str = "voices"
    base: str = SMOLVLM
    corpus: str = ""
    data_dir: str = ""
    init_from: str = ""


@dataclass(frozen=True)
class AdapterConfig:
    """The adapter, and how it is trained.

    Attributes:
        rank: The side of each S.
        factored_layers: How many of the decoder's last layers are adapted.
        epochs: Passes over the scenes.
        captions_per_style: For each scene in each pass.
        voices_per_scene: How many captions in voices given in words each scene gets as well.
        photo_repeats: How often each described photo comes in each pass.
        batch_size: Rows in a step.
        row_length: Tokens in a row.
        learning_rate: Adam's, at the start of a cosine decay.
        validations: How often held-out scenes are scored, and samples logged.
        seed: Decides the first weights and every batch.
    """

    rank: int = 32
    factored_layers: int = 20
    epochs: float = 1.0
    captions_per_style: int = 2
    voices_per_scene: int = 1
    photo_repeats: int = 2
    batch_size: int = 2
    row_length: int = 256
    learning_rate: float = 1e-3
    validations: int = 4
    seed: int = 0

    def __post_init__(self) -> None:
        check_range(self, 1, 1024, "rank", "factored_layers", "captions_per_style", "batch_size")
        check_range(self, 1, math.inf, "validations")
        check_range(self, 0, 1000, "epochs", "voices_per_scene", "photo_repeats", "learning_rate")
        check_range(self, 64, 4096, "row_length")
        check_range(self, 0, 2**31 - 1, "seed")


@dataclass(frozen=True)
class TrainConfig:
    sources: SourcesConfig
    adapter: AdapterConfig
    run: RunConfig
