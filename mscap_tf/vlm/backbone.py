"""The pretrained SmolVLM's files: its sizes, tensors and tokenizer. Needs no TensorFlow."""

import functools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes  # noqa: F401  It teaches numpy the checkpoint's bfloat16.
import numpy as np
import safetensors
import tokenizers

from mscap_tf.errors import InputError
from mscap_tf.support.hub import fingerprint, locate

SMOLVLM = "hf://HuggingFaceTB/SmolVLM-500M-Instruct@753c1752602b5e739af7a7fa6947a635051897a3"
FOLDER_VARIABLE = "MSCAP_SMOLVLM"
"""Names a folder to read in place of a download."""

_FILES = _CONFIG, _TOKENIZER, _WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"

Tensors = Callable[[str], np.ndarray]
"""A checkpoint's tensors, by name."""


@dataclass(frozen=True)
class Sizes:
    image_size: int
    patch_size: int
    shuffle: int
    vision_layers: int
    vision_width: int
    vision_heads: int
    vision_mlp_width: int
    layers: int
    width: int
    heads: int
    key_value_heads: int
    mlp_width: int
    vocabulary_size: int
    rope_theta: float
    epsilon: float

    @classmethod
    def read(cls, path: Path) -> "Sizes":
        config = json.loads(path.read_bytes())
        vision, text = config["vision_config"], config["text_config"]
        return cls(
            image_size=vision["image_size"],
            patch_size=vision["patch_size"],
            shuffle=config["scale_factor"],
            vision_layers=vision["num_hidden_layers"],
            vision_width=vision["hidden_size"],
            vision_heads=vision["num_attention_heads"],
            vision_mlp_width=vision["intermediate_size"],
            layers=text["num_hidden_layers"],
            width=text["hidden_size"],
            heads=text["num_attention_heads"],
            key_value_heads=text["num_key_value_heads"],
            mlp_width=text["intermediate_size"],
            vocabulary_size=text["vocab_size"],
            rope_theta=text["rope_theta"],
            epsilon=text["rms_norm_eps"],
        )

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    @property
    def photo_tokens(self) -> int:
        return (self.image_size // self.patch_size // self.shuffle) ** 2

    def rotary_angles(self, positions: np.ndarray) -> np.ndarray:
        """Maps [...] to [..., head_width]. The first half is negated, to spare each layer that."""
        half = self.head_width // 2
        rates = self.rope_theta ** (-np.arange(half) / half)
        return (positions[..., None] * np.concatenate([-rates, rates])).astype(np.float32)


class Backbone:
    """Opens `hf://OWNER/NAME@REVISION`, or a folder with the same three files."""

    def __init__(self, address: str) -> None:
        variable = FOLDER_VARIABLE if address == SMOLVLM else ""
        self.folder = locate(address, _FILES, "a SmolVLM", variable)
        try:
            self.sizes = Sizes.read(self.folder / _CONFIG)
            self.tokenizer = tokenizers.Tokenizer.from_file(str(self.folder / _TOKENIZER))
            self._embeddings = self.tensor("model.text_model.embed_tokens.weight")
        except Exception as error:  # json, tokenizers and safetensors raise unrelated types.
            raise InputError(f"{self.folder}: is damaged, or is not a SmolVLM") from error
        self.tokenizer.encode_special_tokens = True  # so that a user's "<image>" stays text

    def tensor(self, name: str) -> np.ndarray:
        with safetensors.safe_open(self.folder / _WEIGHTS, "np") as file:
            return file.get_tensor(name)

    @functools.cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.folder / _WEIGHTS)

    def special(self, *names: str) -> list[int]:
        numbers = {t.content: n for n, t in self.tokenizer.get_added_tokens_decoder().items()}
        return [numbers[name] for name in names]

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def decode(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.decode(tokens)

    def embed(self, tokens: Sequence[int] | np.ndarray) -> np.ndarray:
        return self._embeddings[np.asarray(tokens, int)].astype(np.float32)
