"""The public API."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Self, overload

from mscap_tf.errors import InputError
from mscap_tf.families import find_model
from mscap_tf.media.frames import encode_media
from mscap_tf.media.photos import Source
from mscap_tf.model import Caption, Controls, Model, SearchOverrides, check_styles

_PHOTOS_PER_BATCH = 16


class Captioner:
    """A loaded model. Threads may share one."""

    def __init__(self, model: Model) -> None:
        """Not public: use `load`."""
        self._model = model

    @classmethod
    def load(cls, model_dir: str | os.PathLike[str] | None = None, *, runtime: str = "") -> Self:
        """Opens a model folder or a built-in model. Pretrained weights download on first use.

        `runtime` is "litert" for int8 on the CPU, or "keras" for float. By default, the quicker.
        """
        return cls(find_model(model_dir).load(runtime=runtime))

    @property
    def styles(self) -> tuple[str, ...]:
        return self._model.styles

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
        voice: str | Sequence[str] = ...,
        context: str = ...,
        max_words: int | None = ...,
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
        voice: str | Sequence[str] = ...,
        context: str = ...,
        max_words: int | None = ...,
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
        voice: str | Sequence[str] = (),
        context: str = "",
        max_words: int | None = None,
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
            voice: One voice or several, described in words. Their captions follow the styles'.
            context: Facts that the photo cannot show, such as a name.
            max_words: The most words in a caption, which is still a whole one.

        Raises:
            InputError: For a photo that cannot be read, or an argument that cannot be used.
        """
        styles = (style,) if isinstance(style, str) else tuple(style or ())
        blocked = (block_words,) if isinstance(block_words, str) else tuple(block_words)
        voices = (voice,) if isinstance(voice, str) else tuple(voice)
        search = SearchOverrides(beam_size, length_penalty)
        controls = Controls(
            styles,
            style_strength,
            num_captions,
            blocked,
            temperature,
            seed,
            search,
            voices,
            context,
            max_words,
        )
        check_styles(styles, self.styles)
        if isinstance(photos, list | tuple | Iterator):
            return [_or_raise(each) for each in stream_captions(self._model, photos, controls)]
        return _or_raise(next(stream_captions(self._model, [photos], controls)))


def _or_raise(result: list[Caption] | InputError) -> list[Caption]:
    if isinstance(result, InputError):
        raise result
    return result


def stream_captions(
    model: Model, sources: Iterable[Source], controls: Controls
) -> Iterator[list[Caption] | InputError]:
    """Yields each source's captions in order, or the reason why it has none."""
    encoded = encode_media(model, sources)
    while batch := list(itertools.islice(encoded, _PHOTOS_PER_BATCH)):
        encodings = [each for each in batch if not isinstance(each, InputError)]
        captions = iter(model.generate(encodings, controls) if encodings else ())
        yield from (each if isinstance(each, InputError) else next(captions) for each in batch)
