"""The served functions. A row that cannot be captioned gets a message in its `error` output."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

from mscap_tf.model import (
    MAX_BLOCKED_WORDS,
    MAX_CAPTIONS,
    MAX_STRENGTH,
    MAX_TEXT_LENGTH,
    MIN_WORDS,
    ServingGraph,
)
from mscap_tf.serving.photos import read_photo

Outputs = dict[str, tf.Tensor]

_each = tf.nest.map_structure

_MISSING = "no caption in this style fits the photo, keeps to the limits and is tactful"
_PHOTOS_DECODED_AT_ONCE = 2
_CONTROLS = (
    tf.TensorSpec([None], tf.int32),  # style numbers
    tf.TensorSpec([]),  # strength
    tf.TensorSpec([None], tf.string),  # blocked words
    tf.TensorSpec([], tf.int32),  # count
)


def build_signatures(styles: tuple[str, ...], graph: ServingGraph) -> dict[str, Any]:
    """Returns functions by name. docs/serving.md has their inputs and outputs."""
    served = _Served(styles, graph)
    photos, style = (tf.TensorSpec([None], tf.string, name) for name in ("image_bytes", "style"))
    controls = (
        tf.TensorSpec([], tf.float32, "style_strength"),
        tf.TensorSpec([], tf.int32, "num_captions"),
        tf.TensorSpec([], tf.string, "block_words"),
    )
    signatures = {
        "serving_default": _signature(served.caption, photos, style),
        "suggest": _signature(_with_defaults(served.suggest), photos, style, *controls),
        "all_styles": _signature(served.all_styles, photos),
    }
    if graph.compose:
        texts = (tf.TensorSpec([None], tf.string, name) for name in ("voice", "context"))
        max_words = tf.TensorSpec([None], tf.int32, "max_words")
        signatures["compose"] = _signature(served.compose, photos, *texts, max_words)
    if graph.features:
        features = tf.TensorSpec([None, graph.features.size], tf.float32, "features")
        signatures["from_features"] = _signature(served.from_features, features, style)
    return signatures


def _signature(function: Callable[..., Any], *inputs: tf.TensorSpec) -> Any:
    return tf.function(function, inputs, autograph=False)


def _trace(function: Callable[..., Any], *inputs: tf.TensorSpec) -> Any:
    return _signature(function, *inputs).get_concrete_function()


def _with_defaults(function: Callable[..., Outputs]) -> Callable[..., Outputs]:
    """A default reaches the SavedModel only if it is a tensor, of a function not yet traced."""
    one, single, none = tf.constant(1.0), tf.constant(1), tf.constant("")

    def suggest(
        image_bytes: tf.Tensor,
        style: tf.Tensor,
        style_strength: tf.Tensor = one,
        num_captions: tf.Tensor = single,
        block_words: tf.Tensor = none,
    ) -> Outputs:
        return function(image_bytes, style, style_strength, num_captions, block_words)

    return suggest


class _Served:
    def __init__(self, styles: tuple[str, ...], graph: ServingGraph) -> None:
        self._styles, self._graph = styles, graph
        # Traced once each, so that the signatures share their graphs.
        self._see = _trace(self._encode, tf.TensorSpec([None], tf.string))
        encodings = self._see.structured_outputs[0]
        spec = _each(lambda each: tf.TensorSpec([None, *each.shape[1:]], each.dtype), encodings)
        self._generate = self._from_features = _trace(graph.generate, spec, *_CONTROLS)
        if graph.features and graph.features.generate is not graph.generate:
            spec = tf.TensorSpec([None, graph.features.size])
            self._from_features = _trace(graph.features.generate, spec, *_CONTROLS)

    def caption(self, image_bytes: tf.Tensor, style: tf.Tensor) -> Outputs:
        encodings, errors = self._see(image_bytes)
        return self._caption(self._generate, encodings, style, errors)

    def from_features(self, features: tf.Tensor, style: tf.Tensor) -> Outputs:
        finite = tf.math.is_finite(features)
        errors = tf.where(tf.reduce_all(finite, axis=1), "", "a feature is not finite")
        return self._caption(self._from_features, tf.where(finite, features, 0), style, errors)

    def suggest(
        self,
        image_bytes: tf.Tensor,
        style: tf.Tensor,
        style_strength: tf.Tensor,
        num_captions: tf.Tensor,
        block_words: tf.Tensor,
    ) -> Outputs:
        encodings, errors = self._see(image_bytes)
        numbers, errors = self._style_numbers(style, errors)
        words = tf.strings.split(tf.strings.regex_replace(block_words, ",", " "))
        problem = tf.constant("")
        for fits, message in (
            (
                (style_strength >= 0) & (style_strength <= MAX_STRENGTH),
                f"style_strength must be from 0 to {MAX_STRENGTH}",
            ),
            (
                (num_captions >= 1) & (num_captions <= MAX_CAPTIONS),
                f"num_captions must be from 1 to {MAX_CAPTIONS}",
            ),
            (
                tf.size(words) <= MAX_BLOCKED_WORDS,
                f"block_words has over {MAX_BLOCKED_WORDS:,} words",
            ),
        ):
            problem = tf.where(fits, problem, message)
        texts = tf.cond(
            problem == "",
            lambda: self._generate(encodings, numbers, style_strength, words, num_captions),
            lambda: tf.fill([tf.size(numbers), 1], ""),
        )
        errors = tf.where(errors == "", problem, errors)
        errors = tf.where((errors == "") & (texts[:, 0] == ""), _MISSING, errors)
        return {"captions": tf.where(errors[:, None] == "", texts, ""), "error": errors}

    def compose(
        self, image_bytes: tf.Tensor, voice: tf.Tensor, context: tf.Tensor, max_words: tf.Tensor
    ) -> Outputs:
        assert self._graph.compose
        encodings, errors = self._see(image_bytes)
        voice, context, max_words = (
            tf.broadcast_to(each, tf.shape(errors))
            for each in (_one_line(voice), _one_line(context), max_words)
        )
        lengths = tf.strings.length([voice, context], unit="UTF8_CHAR")
        for fits, message in (
            (voice != "", "voice is empty"),
            (
                tf.reduce_max(lengths, 0) <= MAX_TEXT_LENGTH,
                f"voice and context may have {MAX_TEXT_LENGTH} characters each",
            ),
            (
                (max_words == 0) | (max_words >= MIN_WORDS),
                f"max_words must be {MIN_WORDS} or more, or 0 for no limit",
            ),
        ):
            errors = tf.where(fits | (errors != ""), errors, message)
        rows = tf.where(errors == "")
        inputs = _each(
            partial(tf.gather, indices=rows[:, 0]), (encodings, voice, context, max_words)
        )
        texts = self._graph.compose(*inputs)
        return _outputs(tf.tensor_scatter_nd_update(tf.zeros_like(errors), rows, texts), errors)

    def all_styles(self, image_bytes: tf.Tensor) -> Outputs:
        encodings, errors = self._see(image_bytes)
        photos, count = tf.size(errors), len(self._styles)
        repeated = _each(lambda each: tf.repeat(each, count, 0), encodings)
        texts = _best(self._generate, repeated, tf.tile(tf.range(count), [photos]))
        return {
            "captions": tf.where(errors[:, None] == "", tf.reshape(texts, [photos, count]), ""),
            "styles": tf.tile([self._styles], [photos, 1]),
            "error": errors,
        }

    def _caption(
        self, generate: Any, encodings: tf.Tensor, style: tf.Tensor, errors: tf.Tensor
    ) -> Outputs:
        numbers, errors = self._style_numbers(style, errors)
        return _outputs(_best(generate, encodings, numbers), errors)

    def _style_numbers(self, style: tf.Tensor, errors: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """One style may stand for every row."""
        matches = tf.broadcast_to(style, tf.shape(errors))[:, None] == self._styles
        unknown = f"unknown style: this model has {', '.join(self._styles)}"
        errors = tf.where(tf.reduce_any(matches, axis=1) | (errors != ""), errors, unknown)
        return tf.argmax(tf.cast(matches, tf.int32), axis=1, output_type=tf.int32), errors

    def _encode(self, image_bytes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        side, resize = self._graph.image_size, self._graph.resize
        pixels, errors = tf.map_fn(
            tf.autograph.experimental.do_not_convert(partial(read_photo, side=side, resize=resize)),
            image_bytes,
            fn_output_signature=(tf.TensorSpec([side, side, 3]), tf.TensorSpec([], tf.string)),
            parallel_iterations=_PHOTOS_DECODED_AT_ONCE,
        )
        return self._graph.encode(pixels), errors


def _outputs(texts: tf.Tensor, errors: tf.Tensor) -> Outputs:
    errors = tf.where((errors == "") & (texts == ""), _MISSING, errors)
    return {"caption": tf.where(errors == "", texts, ""), "error": errors}


def _one_line(text: tf.Tensor) -> tf.Tensor:
    text = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8")
    return tf.strings.strip(tf.strings.regex_replace(text, r"[\t-\r\x1c-\x1f\x85\pZ]+", " "))


def _best(generate: Any, encodings: tf.Tensor, styles: tf.Tensor) -> tf.Tensor:
    defaults = tf.constant(1.0), tf.constant([], tf.string), tf.constant(1)
    return generate(encodings, styles, *defaults)[:, 0]
