"""The public API. TensorFlow is imported when a model is loaded, and no sooner."""

from __future__ import annotations

import itertools
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, overload

from mscap_tf.inference.controls import Controls, SearchOverrides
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
    def load(cls, model_dir: str | os.PathLike[str]) -> Captioner:
        """Opens a model folder. Its encoder is downloaded if this is its first use."""
        from mscap_tf.inference.writer import Writer
        from mscap_tf.storage.model_folder import load_model
        from mscap_tf.vision.encoders import load_encoder

        manifest, model = load_model(Path(model_dir).expanduser())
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
        num_captions: int = ...,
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
        num_captions: int = ...,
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
        num_captions: int = 1,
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
            num_captions: How many captions to write in each style.
            temperature: Above 0, words are sampled at this temperature in place of beam search.
            seed: Decides what is sampled.
            beam_size: In place of the model's own.
            length_penalty: In place of the model's own. 0 favours short captions, 1 is neutral.

        Raises:
            InputError: For a photo that cannot be read, or an argument that cannot be used.
        """
        styles = (style,) if isinstance(style, str) else tuple(style or ())
        search = SearchOverrides(beam_size, length_penalty)
        controls = Controls(styles, num_captions, temperature, seed, search)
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
    styles = [writer.manifest.style_number(name) for name in controls.style or captioner.styles]
    encoded = encode_media(captioner._encoder, sources)
    while batch := list(itertools.islice(encoded, _PHOTOS_PER_SEARCH)):
        features = [each for each in batch if not isinstance(each, InputError)]
        captions = iter(_write(writer, features, styles, controls) if features else ())
        yield from (each if isinstance(each, InputError) else next(captions) for each in batch)


def _write(
    writer: Writer, features: Sequence[np.ndarray], styles: Sequence[int], controls: Controls
) -> list[list[Caption]]:
    import numpy as np

    count = controls.num_captions
    if controls.temperature:
        photos, numbers, draws = np.array(
            list(itertools.product(range(len(features)), styles, range(count)))
        ).T
        # A photo is known by its strongest feature, so its draws follow it into any batch.
        keys = zip(np.argmax(features, axis=1)[photos], numbers, draws, strict=True)
        seeds = np.array([zlib.crc32(b"%d %d %d %d" % (controls.seed, *key)) for key in keys])
        words = writer.sample(np.array(features)[photos], numbers, seeds, controls.temperature)
    else:
        config = controls.search.applied_to(writer.manifest.decoding)
        rows = np.repeat(features, len(styles), axis=0), np.tile(styles, len(features))
        words = writer.search(*rows, config, count)
    return [
        [
            Caption(writer.manifest.styles[style], text)
            for style, suggestions in zip(styles, photo, strict=True)
            for text in map(writer.text, suggestions)
            if text
        ]
        for photo in words.reshape(len(features), len(styles), count, -1)
    ]
