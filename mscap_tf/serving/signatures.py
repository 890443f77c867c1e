"""The served functions. A row that cannot be captioned gets a message in its `error` output."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

from mscap_tf.model import MAX_BLOCKED_WORDS, MAX_CAPTIONS, MAX_STRENGTH, ServingGraph
from mscap_tf.serving.photos import read_photo

Outputs = dict[str, tf.Tensor]

_PHOTOS_DECODED_AT_ONCE = 2
_CONTROLS = (
    tf.TensorSpec([None], tf.int32),  # style numbers
    tf.TensorSpec([]),  # strength
    tf.TensorSpec([None], tf.string),  # blocked words
    tf.TensorSpec([], tf.int32),  # count
)


def build_signatures(styles: tuple[str, ...], graph: ServingGraph) -> dict[str, Any]:
    """Returns concrete functions by name. docs/serving.md has their inputs and outputs."""
    served = _Served(styles, graph)
    photos, style = (tf.TensorSpec([None], tf.string, name) for name in ("image_bytes", "style"))
    controls = (
        tf.TensorSpec([], tf.float32, "style_strength"),
        tf.TensorSpec([], tf.int32, "num_captions"),
        tf.TensorSpec([], tf.string, "block_words"),
    )
    signatures = {
        "serving_default": _trace(served.caption, photos, style),
        "suggest": _trace(served.suggest, photos, style, *controls),
        "all_styles": _trace(served.all_styles, photos),
    }
    if graph.from_features:
        features = tf.TensorSpec([None, graph.feature_size], tf.float32, "features")
        signatures["from_features"] = _trace(served.from_features, features, style)
    return signatures


def _trace(function: Callable[..., Any], *inputs: tf.TensorSpec) -> Any:
    return tf.function(function, inputs, autograph=False).get_concrete_function()


class _Served:
    def __init__(self, styles: tuple[str, ...], graph: ServingGraph) -> None:
        self._styles, self._graph = styles, graph
        # Traced once each, so that the signatures share their graphs.
        self._see = _trace(self._encode, tf.TensorSpec([None], tf.string))
        encodings = self._see.structured_outputs[0]
        spec = tf.TensorSpec([None, *encodings.shape[1:]], encodings.dtype)
        self._generate = self._from_features = _trace(graph.generate, spec, *_CONTROLS)
        if graph.from_features and graph.from_features is not graph.generate:
            spec = tf.TensorSpec([None, graph.feature_size])
            self._from_features = _trace(graph.from_features, spec, *_CONTROLS)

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
        return {"captions": tf.where(errors[:, None] == "", texts, ""), "error": errors}

    def all_styles(self, image_bytes: tf.Tensor) -> Outputs:
        encodings, errors = self._see(image_bytes)
        photos, count = tf.size(errors), len(self._styles)
        texts = _best(
            self._generate, tf.repeat(encodings, count, 0), tf.tile(tf.range(count), [photos])
        )
        return {
            "captions": tf.where(errors[:, None] == "", tf.reshape(texts, [photos, count]), ""),
            "styles": tf.tile([self._styles], [photos, 1]),
            "error": errors,
        }

    def _caption(
        self, generate: Any, encodings: tf.Tensor, style: tf.Tensor, errors: tf.Tensor
    ) -> Outputs:
        numbers, errors = self._style_numbers(style, errors)
        return {
            "caption": tf.where(errors == "", _best(generate, encodings, numbers), ""),
            "error": errors,
        }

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


def _best(generate: Any, encodings: tf.Tensor, styles: tf.Tensor) -> tf.Tensor:
    defaults = tf.constant(1.0), tf.constant([], tf.string), tf.constant(1)
    return generate(encodings, styles, *defaults)[:, 0]
