"""Everything that the `train` command is told."""

import math
from dataclasses import dataclass, field

from mscap_tf.data.config import DataConfig
from mscap_tf.decoding.config import DecodingConfig
from mscap_tf.models.config import ModelConfig
from mscap_tf.support.settings import check_range
from mscap_tf.training.config import JointConfig, MethodConfig, RunConfig
from mscap_tf.vision.encoders import check_encoder_name


@dataclass(frozen=True)
class PhotoConfig:
    """How photos become features.

    Attributes:
        encoder: resnet18, resnet50, resnet101, resnet152, siglip, pixels (for the demo), an
            hf:// address, or a folder with config.json and model.safetensors.
        features: An .npz with `ids` and `features`, used in place of the photos. May be repeated.
    """

    encoder: str = "resnet50"
    features: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_encoder_name(self.encoder)


@dataclass(frozen=True)
class SelectionConfig:
    """Where a run starts, and how its best model is chosen.

    Attributes:
        init_from: A model folder with the same vocabulary and sizes, to take the weights from.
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
