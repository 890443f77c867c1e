"""The network of stored `grounded` models, which reads the photo at every word, in every style.

Nothing trains one any more. Its folders also hold `text_map` and `frequency`, which only training
read.
"""

from typing import NamedTuple

import keras
import tensorflow as tf

from mscap_tf.layers.linear import Layer, Linear, matmul
from mscap_tf.layers.lstm import LSTM, LSTMState
from mscap_tf.layers.routing import by_style, once_each
from mscap_tf.papers.config import ModelConfig
from mscap_tf.papers.manifest import Manifest
from mscap_tf.papers.network import DecodingNetwork, embedding_table
from mscap_tf.papers.vocabulary import UNKNOWN

_NOT_IN_VOCABULARY = -1e9


class _Sentence(NamedTuple):
    """The photo's and the style's share of the gates, [B, 4H], and of the output, [B, H + E]."""

    to_lstm: tf.Tensor
    seen: tf.Tensor
    to_output: tf.Tensor


class DecoderState(NamedTuple):
    lstm: LSTMState
    sentence: _Sentence


class Decoder(Layer):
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

    def start(self, features: tf.Tensor, styles: tf.Tensor) -> DecoderState:
        sentence = self._sentence(features, styles)
        return DecoderState(self.lstm.zero_state(tf.size(styles)), sentence)

    def step(self, words: tf.Tensor, state: DecoderState) -> tuple[tf.Tensor, DecoderState]:
        to_lstm, seen, to_output = state.sentence
        lstm = self.lstm.step(self._word_terms(words) + to_lstm, state.lstm)
        return self._logits(lstm.hidden, seen, to_output), state._replace(lstm=lstm)

    def _sentence(self, features: tf.Tensor, styles: tf.Tensor) -> _Sentence:
        has_photo = tf.cast(tf.reduce_any(features != 0, axis=1, keepdims=True), tf.float32)
        unit = tf.math.l2_normalize(features - self.mean, axis=1) * self.mean.shape[0] ** 0.5
        seen = self.photo(has_photo * unit)
        style = tf.gather(self.styles, styles)
        to_lstm = self.to_lstm(tf.concat([tf.tanh(seen), style], axis=1))
        return _Sentence(to_lstm, seen, self.style_to_output(style))

    def _word_terms(self, words: tf.Tensor) -> tf.Tensor:
        def project(distinct: tf.Tensor) -> tf.Tensor:
            return self.lstm.project(tf.gather(self.words, distinct))

        return once_each(project, words)

    def _logits(self, hidden: tf.Tensor, seen: tf.Tensor, to_output: tf.Tensor) -> tf.Tensor:
        both = tf.concat([hidden, tf.sigmoid(self.gate(hidden)) * seen], axis=1)
        output = self.mix(both) + to_output
        logits = matmul(output, self.words, self.compute_dtype, transpose_b=True)
        return tf.nn.bias_add(logits, self.word_bias)


class GroundedState(NamedTuple):
    decoder: DecoderState
    owners: tf.Tensor


class Grounded(DecodingNetwork):
    """One decoder for the styles that were trained together, and one for each added later.

    A decoder knows only the words that there were when it was made.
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

    def style_salience(self) -> tf.Tensor:
        each = [self._widen(n, decoder.marks, 0) for n, decoder in enumerate(self.decoders)]
        return tf.concat(each, axis=0)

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
