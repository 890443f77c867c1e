"""A decoder that reads the photo at every word, in every style."""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from mscap_tf.layers.linear import Layer, Linear, matmul
from mscap_tf.layers.lstm import LSTM, LSTMState
from mscap_tf.layers.noise import Noise
from mscap_tf.layers.routing import by_style, once_each, take
from mscap_tf.papers.config import ModelConfig
from mscap_tf.papers.decoding.tokens import UNKNOWN
from mscap_tf.papers.examples import Batch
from mscap_tf.papers.grounded.stand_ins import TextMap
from mscap_tf.papers.manifest import Manifest
from mscap_tf.papers.network import CaptionNetwork, Prediction, TeacherForcing, embedding_table

_NOT_IN_VOCABULARY = -1e9


class _Sentence(NamedTuple):
    """The photo's and the style's share of the gates, [B, 4H], and of the output, [B, H + E]."""

    to_lstm: tf.Tensor
    seen: tf.Tensor
    to_output: tf.Tensor


class DecoderState(NamedTuple):
    lstm: LSTMState
    sentence: _Sentence


class Decoder(CaptionNetwork):
    """An LSTM that is given the photo twice: with each word, and gated just before the output.

        v = W_v rms_normalize(features - mean), or 0 for features that are all 0
        h = LSTM([word; tanh(v); style])
        o = W_o [h; sigmoid(W_g h) v] + W_s style
        logits = o E^T + b                       E is the word table

    The gate picks out the part of the photo that the next word is about.
    """

    def __init__(self, config: ModelConfig, words: int, styles: int, feature_size: int) -> None:
        super().__init__()
        self.mean = self.weight("mean", (feature_size,), "zeros", trainable=False)
        self.words = embedding_table(self, "words", words, config.word_size)
        self.word_bias = self.weight("word_bias", (words,), "zeros")
        normal = keras.initializers.RandomNormal(0, 1)
        self.styles = self.weight("styles", (styles, config.style_size), normal)
        # Each word's salience in each style. Stored files know it by this name.
        self.marks = self.weight("marks", (styles, words), "zeros", trainable=False)
        self.photo = Linear(feature_size, config.units, use_bias=False)
        self.lstm = LSTM(config.word_size, config.units, config.output_tanh)
        self.to_lstm = Linear(config.units + config.style_size, 4 * config.units, use_bias=False)
        self.gate = Linear(config.units, config.units)
        self.mix = Linear(2 * config.units, config.word_size)
        self.style_to_output = Linear(config.style_size, config.word_size, use_bias=False)

    def adapt(self, features: np.ndarray, word_counts: np.ndarray) -> None:
        self.mean.assign(features.mean(axis=0))

    def teacher_force(self, batch: Batch, noise: Noise) -> Prediction:
        forcing = TeacherForcing.of(batch.words)
        sentence = self._sentence(batch.features, batch.styles, noise)
        words = self._word_terms(tf.reshape(forcing.previous, [-1]), noise)
        first = self.lstm.zero_state(tf.size(batch.styles))
        hidden = self.lstm.unroll(forcing.by_step(words) + sentence.to_lstm, first).hidden
        seen, to_output = take(sentence[1:], forcing.sentences)
        return Prediction(self._logits(forcing.real(hidden), seen, to_output, noise))

    def start(self, features: tf.Tensor, styles: tf.Tensor) -> DecoderState:
        sentence = self._sentence(features, styles, Noise())
        return DecoderState(self.lstm.zero_state(tf.size(styles)), sentence)

    def step(self, words: tf.Tensor, state: DecoderState) -> tuple[tf.Tensor, DecoderState]:
        to_lstm, seen, to_output = state.sentence
        lstm = self.lstm.step(self._word_terms(words, Noise()) + to_lstm, state.lstm)
        return self._logits(lstm.hidden, seen, to_output, Noise()), state._replace(lstm=lstm)

    def _sentence(self, features: tf.Tensor, styles: tf.Tensor, noise: Noise) -> _Sentence:
        has_photo = tf.cast(tf.reduce_any(features != 0, axis=1, keepdims=True), tf.float32)
        unit = tf.math.l2_normalize(features - self.mean, axis=1) * self.mean.shape[0] ** 0.5
        seen = self.photo(noise.dropout(has_photo * unit))
        style = tf.gather(self.styles, styles)
        to_lstm = self.to_lstm(tf.concat([tf.tanh(seen), style], axis=1))
        return _Sentence(to_lstm, seen, self.style_to_output(style))

    def _word_terms(self, words: tf.Tensor, noise: Noise) -> tf.Tensor:
        def project(distinct: tf.Tensor) -> tf.Tensor:
            return self.lstm.project(noise.dropout(tf.gather(self.words, distinct)))

        return once_each(project, words)

    def _logits(
        self, hidden: tf.Tensor, seen: tf.Tensor, to_output: tf.Tensor, noise: Noise
    ) -> tf.Tensor:
        both = tf.concat([hidden, tf.sigmoid(self.gate(hidden)) * seen], axis=1)
        output = self.mix(noise.dropout(both)) + to_output
        logits = matmul(output, self.words, self.compute_dtype, transpose_b=True)
        return tf.nn.bias_add(logits, self.word_bias)


class StoredTextMap(Layer):
    """A `TextMap` among the model's weights, so that a style can be added without any photo."""

    def __init__(self, words: int, feature_size: int) -> None:
        super().__init__()
        shapes = (feature_size,), (words, feature_size), (feature_size, feature_size)
        for name, shape in zip(TextMap._fields, shapes, strict=True):
            setattr(self, name, self.weight(name, shape, "zeros", trainable=False))

    def read(self) -> TextMap:
        return TextMap(*(getattr(self, name).numpy() for name in TextMap._fields))

    def write(self, text_map: TextMap) -> None:
        for name, values in text_map._asdict().items():
            getattr(self, name).assign(values)


class GroundedState(NamedTuple):
    decoder: DecoderState
    owners: tf.Tensor


class Grounded(CaptionNetwork):
    """One decoder for the styles that were trained together, and one for each added later.

    A decoder knows only the words that there were when it was made, so adding a style cannot
    change another's captions. `text_map` and `frequency`, each word's in factual captions, are
    kept for adding one.
    """

    def __init__(self, manifest: Manifest) -> None:
        super().__init__()
        config, added = manifest.config, len(manifest.earlier_vocabularies)
        self._sizes = (*manifest.earlier_vocabularies, manifest.vocabulary_size)
        self._first_styles = manifest.style_count - added
        self.decoders = [
            Decoder(config, size, styles, manifest.feature_size)
            for size, styles in zip(self._sizes, (self._first_styles, *[1] * added), strict=True)
        ]
        self.text_map = StoredTextMap(min(config.map_words, self._sizes[0]), manifest.feature_size)
        self.frequency = self.weight("frequency", (self._sizes[0],), "zeros", trainable=False)

    def adapt(self, features: np.ndarray, word_counts: np.ndarray) -> None:
        self.decoders[0].adapt(features, word_counts)

    def style_salience(self) -> tf.Tensor:
        each = [self._widen(n, decoder.marks, 0) for n, decoder in enumerate(self.decoders)]
        return tf.concat(each, axis=0)

    def teacher_force(self, batch: Batch, noise: Noise) -> Prediction:
        # Training calls one decoder itself, so this need not be quick.
        owners, styles = self._route(batch.styles)
        each = []
        for number, decoder in enumerate(self.decoders):
            own = batch._replace(
                words=self._known_to(number, batch.words),
                styles=tf.where(owners == number, styles, 0),
            )
            each.append(self._widen(number, decoder.teacher_force(own, noise).logits))
        chosen = tf.gather(owners, TeacherForcing.of(batch.words).sentences)
        return Prediction(tf.gather(tf.stack(each, axis=1), chosen, batch_dims=1))

    def start(self, features: tf.Tensor, styles: tf.Tensor) -> GroundedState:
        owners, styles = self._route(styles)
        rows, count = (features, styles), len(self.decoders)
        state = by_style(lambda number, own: self.decoders[number].start(*own), rows, owners, count)
        return GroundedState(state, owners)

    def step(self, words: tf.Tensor, state: GroundedState) -> tuple[tf.Tensor, GroundedState]:
        def step(number: int, own: tuple[tf.Tensor, DecoderState]) -> tuple[tf.Tensor, LSTMState]:
            logits, after = self.decoders[number].step(self._known_to(number, own[0]), own[1])
            return self._widen(number, logits), after.lstm

        logits, lstm = by_style(step, (words, state.decoder), state.owners, len(self.decoders))
        return logits, state._replace(decoder=state.decoder._replace(lstm=lstm))

    def _route(self, styles: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each style's decoder, and its number there."""
        owners = tf.maximum(styles - self._first_styles + 1, 0)
        return owners, tf.where(owners > 0, 0, styles)

    def _known_to(self, number: int, words: tf.Tensor) -> tf.Tensor:
        return tf.where(words < self._sizes[number], words, UNKNOWN)

    def _widen(
        self, number: int, by_word: tf.Tensor, fill: float = _NOT_IN_VOCABULARY
    ) -> tf.Tensor:
        if extra := self._sizes[-1] - self._sizes[number]:
            return tf.pad(by_word, [[0, 0], [0, extra]], constant_values=fill)
        return by_word
