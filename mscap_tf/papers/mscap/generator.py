"""MSCap's caption generator, G."""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from mscap_tf.layers.linear import Layer, Linear
from mscap_tf.layers.lstm import LSTM, LSTMState
from mscap_tf.layers.noise import Noise
from mscap_tf.layers.photo_projection import PhotoProjection
from mscap_tf.layers.routing import once_each, take
from mscap_tf.layers.style_gate import StyleGate
from mscap_tf.papers.batches import Batch
from mscap_tf.papers.manifest import Manifest
from mscap_tf.papers.mscap.soft_text import SoftText
from mscap_tf.papers.network import CaptionNetwork, Prediction, TeacherForcing, embedding_table
from mscap_tf.papers.vocabulary import PAD

GATE_WEIGHTS = "gate/gate_hidden/kernel", "gate/gate_hidden/bias", "gate/gate_output/kernel"
"""Those of Eq. 1, which only `g` depends on."""


class Embeddings(Layer):
    """The tables that all four networks share. `words`, [V, E], is the paper's `W_e` transposed."""

    def __init__(self, manifest: Manifest) -> None:
        super().__init__()
        config = manifest.config
        self.words = embedding_table(self, "words", manifest.vocabulary_size, config.word_size)
        self.styles = self.weight(
            "styles",
            (manifest.style_count, config.style_size),
            keras.initializers.RandomNormal(0, 1),
        )

    def text(self, words: tf.Tensor) -> SoftText:
        """Embeds real sentences, [B, T]."""
        return SoftText(tf.gather(self.words, words), tf.cast(words != PAD, tf.float32))


class _Terms(NamedTuple):
    """One input's share of the LSTM's gates, [N, 4H], and of the style gate's `l`, [N, H]."""

    lstm: tf.Tensor
    gate: tf.Tensor


class _Sentence(NamedTuple):
    """What stays the same along a sentence."""

    terms: _Terms
    visual: tf.Tensor
    has_photo: tf.Tensor


class GeneratorState(NamedTuple):
    lstm: LSTMState
    sentence: _Sentence


class Generator(CaptionNetwork):
    """A merge decoder: the LSTM reads words and the style, and the photo joins only after it.

    w = [word embedding; style embedding]
    h, m = LSTM(w)
    c = StyleGate(w, c_v, h, m)          Eq. 1-2, with c_v the projected photo
    logits = W_o [c; h] + b_o            Eq. 3, before its temperature
    """

    def __init__(self, manifest: Manifest) -> None:
        super().__init__()
        config = manifest.config
        self._photo_scale = config.photo_scale
        self.embeddings = Embeddings(manifest)
        self.photo = PhotoProjection(manifest.feature_size, config.units)
        self.lstm = LSTM(config.word_size, config.units, config.output_tanh)
        self.style_to_lstm = Linear(config.style_size, 4 * config.units, use_bias=False)
        self.gate = StyleGate(config.word_size, config.style_size, config.units)
        self.head = Linear(2 * config.units, manifest.vocabulary_size)

    def adapt(self, features: np.ndarray, word_counts: np.ndarray) -> None:
        self.photo.adapt(features)
        self.photo.scale.assign(self.photo.scale / self._photo_scale)

    def teacher_force(self, batch: Batch, noise: Noise) -> Prediction:
        forcing = TeacherForcing.of(batch.words)
        sentence = self._sentence(batch.features, batch.styles, batch.has_photo, noise)
        words = once_each(self._word_id_terms, tf.reshape(forcing.previous, [-1]))
        first = self.lstm.zero_state(tf.size(batch.styles))
        states = self.lstm.unroll(forcing.by_step(words.lstm) + sentence.terms.lstm, first)
        sentence_terms, visual, has_photo = take(
            (sentence.terms.gate, sentence.visual, sentence.has_photo), forcing.sentences
        )
        terms = tf.gather(words.gate, forcing.places) + sentence_terms
        return self._predict(terms, visual, has_photo, LSTMState(*map(forcing.real, states)), noise)

    def start(self, features: tf.Tensor, styles: tf.Tensor) -> GeneratorState:
        sentence = self._sentence(features, styles, tf.ones_like(features[:, :1]), Noise())
        return GeneratorState(self.lstm.zero_state(tf.size(styles)), sentence)

    def step(self, words: tf.Tensor, state: GeneratorState) -> tuple[tf.Tensor, GeneratorState]:
        return self._step(once_each(self._word_id_terms, words), state)

    def soft_step(
        self, embedded: tf.Tensor, state: GeneratorState
    ) -> tuple[tf.Tensor, GeneratorState]:
        """Like `step`, for words given as embeddings, [B, E]."""
        return self._step(self._word_terms(embedded), state)

    def gates(self, features: np.ndarray, styles: np.ndarray, words: np.ndarray) -> np.ndarray:
        """Returns `g` at each real word of [B, L] captions, time-major."""
        batch = Batch(words, styles.astype(np.int32), features, np.ones_like(features[:, :1]))
        gate = self.teacher_force(tf.nest.map_structure(tf.constant, batch), Noise()).gate
        return np.ravel(np.asarray(gate))

    def _step(self, word: _Terms, state: GeneratorState) -> tuple[tf.Tensor, GeneratorState]:
        terms, visual, has_photo = state.sentence
        lstm = self.lstm.step(word.lstm + terms.lstm, state.lstm)
        prediction = self._predict(word.gate + terms.gate, visual, has_photo, lstm, Noise())
        return prediction.logits, GeneratorState(lstm, state.sentence)

    def _sentence(
        self, features: tf.Tensor, styles: tf.Tensor, has_photo: tf.Tensor, noise: Noise
    ) -> _Sentence:
        style = tf.gather(self.embeddings.styles, styles)
        visual = has_photo * self.photo.project(noise.dropout(self.photo.standardize(features)))
        gate_terms = self.gate.from_sentence(tf.concat([style, visual], axis=-1))
        return _Sentence(_Terms(self.style_to_lstm(style), gate_terms), visual, has_photo)

    def _word_id_terms(self, words: tf.Tensor) -> _Terms:
        return self._word_terms(tf.gather(self.embeddings.words, words))

    def _word_terms(self, embedded: tf.Tensor) -> _Terms:
        return _Terms(self.lstm.project(embedded), self.gate.from_word(embedded))

    def _predict(
        self,
        gate_terms: tf.Tensor,
        visual: tf.Tensor,
        has_photo: tf.Tensor,
        lstm: LSTMState,
        noise: Noise,
    ) -> Prediction:
        context, gate = self.gate(gate_terms, visual, has_photo, lstm.hidden, lstm.memory)
        return Prediction(self.head(noise.dropout(tf.concat([context, lstm.hidden], -1))), gate)
