"""The public API. TensorFlow is imported when a model is loaded, and no sooner."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, overload

from mscap_tf.inference.controls import Controls, SearchOverrides
from mscap_tf.storage.manifest import find_model
from mscap_tf.support.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from mscap_tf.inference.writer import Writer
    from mscap_tf.vision.encoders import Encoder
    from mscap_tf.vision.photos import Source

_PHOTOS_PER_SEARCH = 16


@dataclass(frozen=True)
class Caption:
    """One caption and its style. As a string, it is its text."""

    style: str
    text: str

    def __str__(self) -> str:
        return self.text


class Captioner:
    """A loaded model with its image encoder. Threads may share one."""

    def __init__(self, writer: Writer, encoder: Encoder) -> None:
        """Not public: use `load`."""
        self._writer, self._encoder = writer, encoder

    @classmethod
    def load(cls, model_dir: str | os.PathLike[str] | None = None) -> Captioner:
        """Opens a model folder, or the model that ships. An encoder is downloaded on first use."""
        from mscap_tf.inference.writer import Writer
        from mscap_tf.storage.model_folder import load_model
        from mscap_tf.vision.encoders import load_encoder

        manifest, model = load_model(find_model(model_dir))
        return cls(Writer(manifest, model), load_encoder(manifest.encoder))

    @property
    def styles(self) -> tuple[str, ...]:
        return self._writer.manifest.styles

    @overload
    def caption(
        self,
        photos: Source,
        style: str | Sequence[str] | None = ...,
        *,
        style_strength: float = ...,
        num_captions: int = ...,
        block_words: str | Iterable[str] = ...,
        temperature: float = ...,
        seed: int = ...,
        beam_size: int | None = ...,
        length_penalty: float | None = ...,
    ) -> list[Caption]: ...

    @overload
    def caption(
        self,
        photos: list[Source] | tuple[Source, ...] | Iterator[Source],
        style: str | Sequence[str] | None = ...,
        *,
        style_strength: float = ...,
        num_captions: int = ...,
        block_words: str | Iterable[str] = ...,
        temperature: float = ...,
        seed: int = ...,
        beam_size: int | None = ...,
        length_penalty: float | None = ...,
    ) -> list[list[Caption]]: ...

    def caption(
        self,
        photos: Source | list[Source] | tuple[Source, ...] | Iterator[Source],
        style: str | Sequence[str] | None = None,
        *,
        style_strength: float = 1.0,
        num_captions: int = 1,
        block_words: str | Iterable[str] = (),
        temperature: float = 0.0,
        seed: int = 0,
        beam_size: int | None = None,
        length_penalty: float | None = None,
    ) -> list[Caption] | list[list[Caption]]:
        """Returns a photo's captions, style by style; for many photos, one such list each.

        Args:
            photos: A path or the bytes of a photo or clip, a PIL image, or an [H, W, 3] array.
                Or a list, tuple or iterator of those.
            style: One style or several. By default, all of `styles`.
            style_strength: From 0, which is factual, to 2.
            num_captions: How many different captions to write in each style.
            block_words: Words that no caption may have, nor their plurals.
            temperature: Above 0, words are sampled at this temperature in place of beam search.
            seed: Decides what is sampled.
            beam_size: In place of the model's own.
            length_penalty: In place of the model's own. 0 favours short captions, 1 is neutral.

        Raises:
            InputError: For a photo that cannot be read, or an argument that cannot be used.
        """
        styles = (style,) if isinstance(style, str) else tuple(style or ())
        blocked = (block_words,) if isinstance(block_words, str) else tuple(block_words)
        search = SearchOverrides(beam_size, length_penalty)
        controls = Controls(
            styles, style_strength, num_captions, blocked, temperature, seed, search
        )
        if isinstance(photos, list | tuple | Iterator):
            return [_or_raise(each) for each in stream_captions(self, photos, controls)]
        return _or_raise(next(stream_captions(self, [photos], controls)))


def _or_raise(result: list[Caption] | InputError) -> list[Caption]:
    if isinstance(result, InputError):
        raise result
    return result


def stream_captions(
    captioner: Captioner, sources: Iterable[Source], controls: Controls
) -> Iterator[list[Caption] | InputError]:
    """Yields each source's captions in order, or the reason why it has none."""
    from mscap_tf.vision.extraction import encode_media

    writer = captioner._writer
    styles = controls.style or captioner.styles
    for style in styles:
        writer.manifest.style_number(style)  # An unknown one fails before any photo is read.

    def captions_of(words: np.ndarray) -> list[Caption]:
        texts = zip(styles, (map(writer.text, suggestions) for suggestions in words), strict=True)
        return [Caption(style, text) for style, own in texts for text in own if text]

    encoded = encode_media(captioner._encoder, sources)
    while batch := list(itertools.islice(encoded, _PHOTOS_PER_SEARCH)):
        features = [each for each in batch if not isinstance(each, InputError)]
        captions = map(captions_of, writer.write(features, controls) if features else ())
        yield from (each if isinstance(each, InputError) else next(captions) for each in batch)
