"""Teaching a copy of the grounded decoder one more style, from text and the model's own map."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from mscap_tf.layers.cross_entropy import cross_entropy
from mscap_tf.layers.noise import Noise
from mscap_tf.papers import streams
from mscap_tf.papers.config import MethodConfig
from mscap_tf.papers.decoding.tokens import UNKNOWN
from mscap_tf.papers.examples import NO_PHOTO, Batch, Examples
from mscap_tf.papers.features.table import FeatureTable
from mscap_tf.papers.grounded.config import GroundingConfig
from mscap_tf.papers.grounded.network import Decoder, Grounded
from mscap_tf.papers.grounded.stand_ins import StandIns
from mscap_tf.papers.likelihood import LikelihoodTask
from mscap_tf.papers.network import TeacherForcing
from mscap_tf.papers.style_words import style_salience
from mscap_tf.support.progress import progress_bar
from mscap_tf.training.loop import step_function
from mscap_tf.training.optimizer import Adam
from mscap_tf.training.weights import named_variables, values_of

_BATCH_SIZE = 32
_LEARNING_RATE = 1e-3
_DROPOUT = 0.3
_STEPS_PER_CHECK = 20
_MAX_CHECKS = 25
_TOLERANCE = 1.1
_STRONG_SALIENCE = 3
_RARE_WORDS = 200


def inherit(model: Grounded, source: Grounded) -> None:
    """Gives `model` all that `source` has, and starts its last decoder as a copy of the first."""
    weights = named_variables(model)
    for name, values in values_of(named_variables(source)).items():
        weights[name].assign(values)
    first = values_of(named_variables(source.decoders[0]))
    first["styles"] = first["styles"].mean(axis=0, keepdims=True)
    del first["marks"]
    last = named_variables(model.decoders[-1])
    for name, values in first.items():
        weight = last[name]
        if new_words := weight.shape[0] - len(values):  # They start like the rarest known ones.
            like_rare = values[-_RARE_WORDS:].mean(axis=0) + weight.numpy()[-new_words:]
            values = np.concatenate([values, like_rare])
        weight.assign(values)


class StyleTrainer:
    """The last decoder of `model`, and the sentences that it is to learn, as token ids.

    Attributes:
        held_out: The sentences that decide when to stop, with their stand-ins.
    """

    def __init__(
        self,
        model: Grounded,
        training: Sequence[Sequence[int]],
        held_out: Sequence[Sequence[int]],
        seed: int,
    ) -> None:
        self._decoder: Decoder = model.decoders[-1]
        self._known_words, self._seed = model.decoders[0].words.shape[0], seed
        text_map, count = model.text_map.read(), len(training) + len(held_out)
        no_features = FeatureTable.empty(len(text_map.mean))
        examples = Examples([*training, *held_out], [1] * count, [NO_PHOTO] * count, no_features)
        new_words = self._decoder.words.shape[0] - self._known_words
        salience = style_salience(examples, np.pad(model.frequency.numpy(), (0, new_words)))
        # A small text gives salience that is too weak for guidance ever to meet its goal.
        self._decoder.marks.assign(
            salience[1:] * np.clip(_STRONG_SALIENCE / max(salience.max(), 1e-9), 1, 2)
        )
        stand_ins = StandIns(examples, salience, text_map, GroundingConfig.stand_in_noise)
        rows, others = np.split(np.arange(count), [len(training)])
        self._stream = streams.Stream(
            examples,
            [(rows, 1)],
            _BATCH_SIZE,
            (seed, "new style"),
            deal_styles=1,  # The decoder has this style alone, as its number 0.
            photo_dropout=MethodConfig.photo_dropout,
            stand_ins=stand_ins.draw,
        )
        batch = examples.batch(others)
        features = stand_ins.draw(others, np.random.default_rng(seed))[0]
        self.held_out = Batch(batch.words, 0 * batch.styles, features, 1 - batch.has_photo)
        self._perplexity = tf.function(self._held_out_perplexity, autograph=False)

    def perplexity(self) -> float:
        return float(self._perplexity())

    def learn(self) -> None:
        """Trains a little past the lowest held-out perplexity, where the voice is still faint."""
        task = LikelihoodTask("new_style", self._decoder, self._stream, self._optimizer())
        step = tf.function(
            step_function(task, tf.distribute.get_strategy(), _DROPOUT), autograph=False
        )
        steps = _MAX_CHECKS * _STEPS_PER_CHECK
        batches = iter(task.dataset(range(steps), tf.distribute.InputContext()))
        numbers = itertools.count()
        lowest, kept = math.inf, self._decoder.get_weights()
        with progress_bar("Learning the style", steps, unit="step") as bar:
            for _ in range(_MAX_CHECKS):
                for number in itertools.islice(numbers, _STEPS_PER_CHECK):
                    step(batches, tf.constant([self._seed, number], tf.int64), tf.constant(0.0))
                    bar.update()
                if (perplexity := self.perplexity()) > _TOLERANCE * lowest:
                    break
                lowest, kept = min(lowest, perplexity), self._decoder.get_weights()
            bar.total = bar.n
        self._decoder.set_weights(kept)

    def _optimizer(self) -> Adam:
        """The photo's weights and the known words stay, so it can name what the text never does."""
        weights = named_variables(self._decoder)
        del weights["photo/kernel"]
        is_new = np.arange(self._decoder.words.shape[0]) >= self._known_words
        masks = {"words": is_new[:, None].astype(np.float32)}
        return Adam(weights, _LEARNING_RATE, MethodConfig.clip_norm, masks=masks)

    def _held_out_perplexity(self) -> tf.Tensor:
        """Unknown words are skipped."""
        batch = tf.nest.map_structure(tf.constant, self.held_out)
        targets = TeacherForcing.of(batch.words).targets
        logits = self._decoder.teacher_force(batch, Noise()).logits
        losses = cross_entropy(targets, logits)
        return tf.exp(tf.reduce_mean(losses[targets != UNKNOWN]))
