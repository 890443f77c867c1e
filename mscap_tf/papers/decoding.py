"""From features to text, in core ops. The commands and the export both run this graph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from mscap_tf.data.politeness import compound_parts
from mscap_tf.data.records import FACTUAL_NUMBER
from mscap_tf.papers import constraints
from mscap_tf.papers.config import DecodingConfig
from mscap_tf.papers.constraints import TokenRules
from mscap_tf.papers.manifest import Guidance, Manifest
from mscap_tf.papers.network import DecodingNetwork
from mscap_tf.papers.search import IMPOSSIBLE, Step, beam_search, sample
from mscap_tf.papers.vocabulary import END, PAD, STOPS, Vocabulary, opening, surface

_MOST_EVIDENCE = 5.0  # The difference between two very unlikely words is noise.
_GAIN_PER_SALIENCE = 1.2


class DecodingGraph:
    """Decodes features, [B, F], in styles given by number, [B].

    `strength` is a scalar, or None for 1, which spares an unguided model a second pass. `blocked`
    is a vector of single words.
    """

    def __init__(
        self, network: DecodingNetwork, manifest: Manifest, config: DecodingConfig
    ) -> None:
        self._network, self._config, self._guidance = network, config, manifest.guidance
        self.is_guided = bool(config.factual_share) or manifest.guidance != Guidance()
        self._vocabulary, added = Vocabulary(manifest.words), len(manifest.earlier_vocabularies)
        trained = len(manifest.styles) - added
        # An added style may be nothing like a caption, and the factual one would undo its grammar.
        self._shares = [float(config.factual_share)] * trained + [0.0] * added
        tokens = self._vocabulary.tokens[PAD + 1 :]
        self._openings = tf.constant(["", *map(opening, tokens)])
        self._surfaces = tf.constant(["", *map(surface, tokens)])

    def suggest(
        self,
        features: tf.Tensor,
        styles: tf.Tensor,
        strength: tf.Tensor | None,
        blocked: tf.Tensor,
        count: tf.Tensor,
    ) -> tf.Tensor:
        """Returns [B, count, L] words: the best caption, then each best that is unlike those."""
        step, state = self._begin(features, styles, strength)
        rules, limit = self._rules(blocked), self._config.max_length
        beam_size, length_penalty = self._config.beam_size, self._config.length_penalty

        def search(earlier: tf.Tensor) -> list[tf.Tensor]:
            unlike = constraints.unlike(step, state, earlier)
            found = beam_search(*unlike, rules, beam_size, length_penalty, limit)
            return [tf.concat([earlier, found.words[:, None]], axis=1)]

        return tf.while_loop(
            lambda earlier: tf.shape(earlier)[1] < count,
            search,
            [tf.fill([tf.size(styles), 0, limit], PAD)],
            [tf.TensorShape([None, None, limit])],
        )[0]

    def sample(
        self,
        features: tf.Tensor,
        styles: tf.Tensor,
        strength: tf.Tensor | None,
        blocked: tf.Tensor,
        seeds: tf.Tensor,
        temperature: tf.Tensor,
    ) -> tf.Tensor:
        """Returns [B, L] words."""
        step, state = self._begin(features, styles, strength)
        return sample(
            step, state, self._rules(blocked), seeds, temperature, self._config.max_length
        )

    def text(self, words: tf.Tensor) -> tf.Tensor:
        """Maps [..., L] words to strings, with a capital first and a full stop last."""
        first = tf.gather(self._openings, words[..., 0])
        rest = tf.gather(self._surfaces, words[..., 1:])
        text = first + tf.strings.reduce_join(rest, axis=-1)
        return tf.strings.regex_replace(text, f"([^{STOPS}])$", r"\1.")

    def _begin(
        self, features: tf.Tensor, styles: tf.Tensor, strength: tf.Tensor | None
    ) -> tuple[Step, Any]:
        network, config = self._network, self._config
        if strength is None and not self.is_guided:
            step, state = unguided(network.step), network.start(features, styles)
        else:
            strength = tf.constant(1.0) if strength is None else strength
            salience = network.style_salience()
            salience = (
                tf.zeros([len(self._shares), len(self._vocabulary)])
                if salience is None
                else salience
            )
            step, state = guided(
                network.start,
                network.step,
                salience,
                self._shares,
                features,
                styles,
                strength,
                self._guidance,
            )
        if config.polite:
            step, state = constraints.polite(step, state, self._vocabulary)
        if config.avoid_repeats:
            step, state = constraints.without_repeats(
                step, state, self._vocabulary, config.max_length
            )
        return step, state

    def _rules(self, blocked: tf.Tensor) -> TokenRules:
        """A blocked word takes with it its regular plurals, and compounds such as "dog-like"."""
        words = tf.strings.lower(blocked, "utf-8")
        with_ies = tf.strings.regex_replace(words, "y$", "ies")
        with_es = tf.strings.regex_replace(words, "(s|x|z|ch|sh|o)$", r"\1es")
        forms = tf.concat([words, words + "s", with_es, with_ies], axis=0)
        parts = [
            (number, part)
            for number, token in enumerate(self._vocabulary.tokens)
            for part in dict.fromkeys([token, *compound_parts(token)])
        ]
        numbers, texts = map(np.array, zip(*parts, strict=True))
        is_blocked = tf.reduce_any(tf.constant(texts)[:, None] == forms, axis=1)
        hits = tf.math.segment_max(tf.cast(is_blocked, tf.float32), numbers)
        rules = TokenRules.of(self._vocabulary)
        return rules._replace(banned=rules.banned + IMPOSSIBLE * hits)


def unguided(step: Step) -> Step:
    """Turns a model's logits into log-probabilities."""

    def normalized(words: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        logits, state = step(words, state)
        return tf.nn.log_softmax(logits), state

    return normalized


def guided(
    start: Callable[[tf.Tensor, tf.Tensor], Any],
    step: Step,
    salience: tf.Tensor,
    shares: Sequence[float],
    features: tf.Tensor,
    styles: tf.Tensor,
    strength: tf.Tensor,
    config: Guidance,
) -> tuple[Step, Any]:
    """Steers a network by how it would write without the style. Returns a step and its first state.

    With `own` and `factual` the log-probabilities of the next word in the style and without it:

        evidence = own - factual
        gain = min(1.2 salience, max(evidence, 0))
        score = own + (strength (1 - factual_share [salience = 0]) - 1) evidence
                    + style_guidance min(gain, deficit) + style_variety min(salience, 1) jitter

    `salience` is above 0 only for a style's own words, and only `grounded` has any. A caption
    starts with a deficit of `strength * style_goal`, and each word's gain reduces it. A steady push
    would overdo some captions and leave others plain; this stops when the style shows. `jitter`,
    from -1 to 1, is fixed by the photo and the word, so two dogs get different jokes.

    `start`, `step` and `salience` are the network's. `shares` has each style's `factual_share`.
    """
    styles = tf.where(strength > 0, styles, FACTUAL_NUMBER)
    views = [(features, styles), (features, tf.fill(tf.shape(styles), FACTUAL_NUMBER))]
    salience = tf.gather(salience, styles)
    biases = config.style_variety * tf.minimum(salience, 1) * _jitter(features, salience.shape[1])
    pulls = strength * (1 - tf.where(salience == 0, tf.gather(shares, styles)[:, None], 0)) - 1
    most_gains, is_end = _GAIN_PER_SALIENCE * salience, tf.one_hot(END, salience.shape[1])

    def by_view(rows: tf.Tensor) -> tf.Tensor:
        return tf.reshape(rows, [-1, len(views), *rows.shape[1:]])

    def flat(rows: tf.Tensor) -> tf.Tensor:
        return tf.reshape(rows, [-1, *rows.shape[2:]])

    def guided_step(words: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        inner, rows, deficit, last_gains = state
        deficit = tf.nn.relu(deficit - tf.gather(last_gains, words[:, None], batch_dims=1))
        logits, inner = step(tf.repeat(words, len(views)), tf.nest.map_structure(flat, inner))
        own, factual = tf.unstack(by_view(tf.nn.log_softmax(logits)), axis=1)
        evidence = tf.clip_by_value(own - factual, -_MOST_EVIDENCE, _MOST_EVIDENCE)
        gains = tf.minimum(tf.gather(most_gains, rows), tf.nn.relu(evidence))
        scores = own + tf.gather(pulls, rows) * evidence + tf.gather(biases, rows)
        scores += config.style_guidance * tf.minimum(gains, deficit)
        scores = tf.nn.log_softmax(scores) - config.plain_ending_cost * deficit * is_end
        return scores, (tf.nest.map_structure(by_view, inner), rows, deficit, gains)

    first = start(*(flat(tf.stack(each, axis=1)) for each in zip(*views, strict=True)))
    deficit = strength * config.style_goal * tf.sign(tf.reduce_max(salience, axis=1, keepdims=True))
    return guided_step, (
        tf.nest.map_structure(by_view, first),
        tf.range(tf.size(styles)),
        deficit,
        0 * salience,
    )


def _jitter(features: tf.Tensor, words: int) -> tf.Tensor:
    """Like a hash of photo and word, but smooth, so that rounding cannot change a caption."""
    size = features.shape[1]
    waves = tf.sin(20 * size**0.5 * tf.math.l2_normalize(features, axis=1))
    return tf.gather(waves, tf.range(words) % size, axis=1)
