"""What each command is told. Nothing here needs TensorFlow."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from mscap_tf.data.config import DataConfig
from mscap_tf.data.style_names import check_style_name
from mscap_tf.decoding.config import DecodingConfig
from mscap_tf.inference.controls import MAX_STRENGTH, Controls, SearchOverrides
from mscap_tf.models.config import ModelConfig
from mscap_tf.support.errors import InputError
from mscap_tf.support.settings import check_choice, check_given, check_range
from mscap_tf.training.config import GroundingConfig, JointConfig, MethodConfig, RunConfig
from mscap_tf.vision.encoders import check_encoder_name
from mscap_tf.workflows.caption_formats import FORMATS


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
    grounding: GroundingConfig = field(default_factory=GroundingConfig)
    decoding: DecodingConfig = field(default_factory=DecodingConfig)
    selection: SelectionConfig = field(default_factory=SelectionConfig)


@dataclass(frozen=True)
class ReferenceConfig:
    """The data to score against. With a model, what is not given is as it was in training.

    Attributes:
        dataset: demo, flickr8k or coco. Without a model, flickr8k.
        data_dir: The folder of the public data sets.
        references: Your own file of photos and their human captions, as given to `train`.
        images: The folder of the photos that it names.
        style_text: NAME=FILE, a style's sentences, for the judges and perplexity.
        styles: The styles that the judges choose among, besides factual.
        features: An .npz with `ids` and `features`, used in place of the photos.
        download: Whether to download a public data set that is missing.
    """

    dataset: str = ""
    data_dir: str = ""
    references: str = ""
    images: str = ""
    style_text: tuple[str, ...] = ()
    styles: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    download: bool = True


@dataclass(frozen=True)
class EvaluateConfig:
    """What to score.

    Attributes:
        model_dir: The model, which captions the split's photos in each of its styles.
        captions: Or a file of captions made by any tool: rows of id, style and caption.
        style: The style of that file's captions, if it names none.
        split: val or test. The public data also has other_val, other_test, flickr8k_test and
            senticap_test, where their photos are present.
        baseline: Another captions file, to compare style accuracy with by a paired bootstrap.
        output_dir: Where metrics.json, captions.jsonl and report.html go. By default
            MODEL_DIR/eval/SPLIT, and for a captions file nowhere.
        quick: Leaves out METEOR, the report, and the rows for human and plain captions.
        style_strength: At which the model writes, from 0, which is factual, to 2.
    """

    model_dir: str = ""
    captions: str = ""
    style: str = "factual"
    split: str = "test"
    baseline: str = ""
    output_dir: str = ""
    quick: bool = False
    style_strength: float = 1.0
    reference: ReferenceConfig = field(default_factory=ReferenceConfig)
    search: SearchOverrides = field(default_factory=SearchOverrides)

    def __post_init__(self) -> None:
        if bool(self.model_dir) == bool(self.captions):
            raise InputError("give either --model_dir or --captions, to say what to score")
        check_range(self, 0, MAX_STRENGTH, "style_strength")


@dataclass(frozen=True)
class CaptionConfig:
    """The model and the output.

    Attributes:
        model_dir: The model folder. By default, the model that ships in the package.
        format: text, jsonl, csv or html. By default, as the output's extension says, or text.
        output: A file to write, in place of standard output. If the command is stopped, running it
            again goes on from there.
    """

    model_dir: str = ""
    format: str = ""
    output: str = ""
    controls: Controls = field(default_factory=Controls)

    def __post_init__(self) -> None:
        if self.format:
            check_choice(self, "format", FORMATS)

    @property
    def output_format(self) -> str:
        extension = Path(self.output).suffix[1:].lower()
        return self.format or (extension if extension in FORMATS else "text")


@dataclass(frozen=True)
class AddStyleConfig:
    """The model, the style and the result.

    Attributes:
        model_dir: A grounded model. By default, the one that ships in the package.
        name: The new style's name.
        corpus: A text file of a few hundred to a few thousand sentences in that style.
        output_dir: The folder for the new model.
        seed: Decides the held-out sentences and the batches.
    """

    model_dir: str = ""
    name: str = ""
    corpus: str = ""
    output_dir: str = ""
    seed: int = 0

    def __post_init__(self) -> None:
        check_given(self, "name", "corpus", "output_dir")
        check_style_name(self.name)
        check_range(self, 0, 2**31 - 1, "seed")


@dataclass(frozen=True)
class ExportConfig:
    """The model and the output.

    Attributes:
        model_dir: The model folder. By default, the model that ships in the package.
        export_dir: The folder of numbered versions that TF Serving is pointed at.
    """

    model_dir: str = ""
    export_dir: str = ""

    def __post_init__(self) -> None:
        check_given(self, "export_dir")


@dataclass(frozen=True)
class DemoConfig:
    """The model and the address.

    Attributes:
        model_dir: The model folder. By default, the model that ships in the package.
        host: The address to listen on. The page has no password, so others should be trusted.
        port: By default, the first free one from 7860.
    """

    model_dir: str = ""
    host: str = "127.0.0.1"
    port: int | None = None

    def __post_init__(self) -> None:
        if self.port is not None:
            check_range(self, 1, 65535, "port")
