"""From features to text, in core ops. The commands and the export both run this graph."""

from typing import Any

import numpy as np
import tensorflow as tf

from mscap_tf.data.politeness import compound_parts
from mscap_tf.papers import constraints
from mscap_tf.papers.config import DecodingConfig
from mscap_tf.papers.constraints import TokenRules
from mscap_tf.papers.decoding.beam_search import beam_search
from mscap_tf.papers.decoding.sampling import sample
from mscap_tf.papers.decoding.step import IMPOSSIBLE, Step
from mscap_tf.papers.decoding.tokens import PAD
from mscap_tf.papers.guidance import guided, unguided
from mscap_tf.papers.manifest import Guidance, Manifest
from mscap_tf.papers.network import DecodingNetwork
from mscap_tf.papers.vocabulary import STOPS, Vocabulary, opening, surface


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
