"""Beam search and sampling as one loop, over sequences that share a cache."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from mscap_tf.support.hashing import PRIME, mix_in
from mscap_tf.vlm.adapter import Adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.decoder import load_decoder, step
from mscap_tf.vlm.describer import MAY_STOP
from mscap_tf.vlm.runtime import MASKED
from mscap_tf.vlm.search import MAX_TOKENS, MIN_SHARE, TOKENS_CONSIDERED
from mscap_tf.vlm.served.rules import RULES, Rules, allows
from mscap_tf.vlm.vision import frozen


class Nodes(NamedTuple):
    """N sequences that have been read.

    Attributes:
        cache: [2 x layers, key_value_heads, C, head_width].
        seen: Which slots each may see, as 0 or 1: [N, C].
        log_probabilities: Of what comes next, [N, vocabulary].
    """

    cache: tf.Tensor
    seen: tf.Tensor
    log_probabilities: tf.Tensor


NODES = Nodes(*(tf.TensorSpec([None] * rank) for rank in (4, 2, 2)))


def traced_once(function: Callable[..., Any], *inputs: Any) -> Callable[..., Any]:
    """A copy of the decoder at each call would make the model take minutes to load."""
    attributes = {"_noinline": True}
    return tf.function(function, inputs, autograph=False, experimental_attributes=attributes)


class Tree:
    """An S is given by its place in `names`."""

    def __init__(self, backbone: Backbone, adapter: Adapter) -> None:
        self._sizes, self._decoder = backbone.sizes, load_decoder(backbone, adapter)
        self._embeddings = frozen(backbone.embed(np.arange(backbone.sizes.vocabulary_size)))
        self.names, self._s = list(adapter.s), frozen(np.stack(list(adapter.s.values())))
        self._step = traced_once(
            self._decode,
            NODES.cache,
            NODES.seen,
            tf.TensorSpec([None, backbone.sizes.width]),
            tf.TensorSpec([None, 1]),
            tf.TensorSpec([], tf.int32),
            tf.TensorSpec([None], tf.int32),
        )

    def root(self) -> Nodes:
        sizes = self._sizes
        cache = tf.zeros([2 * sizes.layers, sizes.key_value_heads, 0, sizes.head_width])
        return Nodes(cache, tf.zeros([1, 0]), tf.zeros([1, 0]))

    def embed(self, tokens: tf.Tensor | list[int]) -> tf.Tensor:
        return tf.gather(self._embeddings.value, tokens)

    def read(
        self, node: Nodes, tokens: tf.Tensor, s: tf.Tensor | int, plain: tf.Tensor | int = 0
    ) -> Nodes:
        """Continues one sequence with embedded tokens, of which the first `plain` get no S."""
        places = tf.range(tf.shape(tokens)[0])
        own = tf.cast(places[:, None] >= places, tf.float32)
        seen = tf.concat([tf.repeat(node.seen, tf.size(places), 0), own], 1)
        mix = tf.cast(places >= plain, tf.float32)[:, None]
        return self._step(node.cache, seen, tokens, mix, s, places[-1:])

    def branch(self, nodes: Nodes, parents: tf.Tensor, tokens: tf.Tensor, s: tf.Tensor) -> Nodes:
        """Continues each of the numbered parents with one token."""
        count = tf.size(tokens)
        seen = tf.concat([tf.gather(nodes.seen, parents), tf.eye(count)], 1)
        mix = tf.ones([count, 1])
        return self._step(nodes.cache, seen, self.embed(tokens), mix, s, tf.range(count))

    def _decode(self, cache: tf.Tensor, seen: tf.Tensor, *rest: tf.Tensor) -> Nodes:
        tokens, mix, s, wanted = rest
        sizes, positions = self._sizes, tf.reduce_sum(seen, 1) - 1
        inputs = {
            "tokens": tokens,
            "angles": positions[None, :, None] * sizes.rotary_angles(np.array(1)),
            "attention_mask": (1 - seen[None]) * MASKED,
            "mix": mix,
            "wanted": wanted,
        }
        layers = tf.split(cache, 2 * sizes.layers)
        inputs |= {f"cache_{number}": each for number, each in enumerate(layers)}
        matrices = tf.unstack(tf.gather(self._s.value, s))
        inputs |= {f"s_{number}": each for number, each in enumerate(matrices)}
        logits, added = step(self._decoder, inputs)
        cache = tf.concat([cache, added], 2)
        return Nodes(cache, tf.gather(seen, wanted), tf.nn.log_softmax(logits))


_NEVER = -1e9


class Hypotheses(NamedTuple):
    """One value each.

    Attributes:
        text: Its bytes.
        score: Its log-probability.
        digest: Of the seed and its tokens, which decides what is drawn.
        lowest: The lowest log-probability of any token but the first.
        stop: Its text up to the first place where it could have ended, if there is one.
        lowest_after_stop: The same as `lowest`, for the tokens after that place.
    """

    text: tf.Tensor
    score: tf.Tensor
    digest: tf.Tensor
    lowest: tf.Tensor
    stop: tf.Tensor
    lowest_after_stop: tf.Tensor

    def take(self, numbers: tf.Tensor | int) -> "Hypotheses":
        return Hypotheses(*(tf.gather(each, numbers) for each in self))


class Plan(NamedTuple):
    """The first `drawn` tokens are drawn, and the first `passed_over` openings are not used."""

    beam_size: tf.Tensor | int = 1
    drawn: tf.Tensor | int = 0
    passed_over: tf.Tensor | int = 0


class Searcher:
    """`search(node, s, rules, plan, seed)` gives the best hypothesis, and whether it finished."""

    def __init__(self, tree: Tree, pieces: list[bytes], end: int, full_stop: int) -> None:
        self._tree, self._pieces, self._end, self._full_stop = tree, pieces, end, full_stop
        number, seed = tf.TensorSpec([], tf.int32), tf.TensorSpec([], tf.int64)
        self.search = traced_once(self._search, NODES, number, RULES, Plan(*[number] * 3), seed)

    def _search(
        self, node: Nodes, s: tf.Tensor, rules: Rules, plan: Plan, seed: tf.Tensor
    ) -> tuple[Hypotheses, tf.Tensor]:
        pieces = tf.constant(self._pieces)

        def advance(step: tf.Tensor, nodes: Nodes, beams: Hypotheses, ended: Hypotheses) -> Any:
            options, parents, tokens = self._options(step, nodes, beams, rules, pieces)
            merit = tf.where(step < plan.drawn, _with_noise(options), options.score)
            first = tf.where(step == 0, plan.passed_over, 0)
            order = tf.argsort(merit, direction="DESCENDING", stable=True)
            kept = order[first : first + plan.beam_size - tf.size(ended.score)]
            is_end = tf.gather(tokens, kept) == self._end
            ended = _joined(ended, options.take(tf.boolean_mask(kept, is_end)))
            kept = tf.boolean_mask(kept, ~is_end)
            can_win = tf.reduce_max(tf.gather(options.score, kept)) >= tf.reduce_max(ended.score)
            kept = kept[: tf.where(can_win, tf.size(kept), 0)]
            parents, tokens = tf.gather(parents, kept), tf.gather(tokens, kept)
            nodes = tf.cond(
                tf.size(kept) > 0,
                lambda: self._tree.branch(nodes, parents, tokens, s),
                lambda: nodes,
            )
            return step + 1, nodes, options.take(kept), ended

        zero, empty = tf.zeros([1], tf.float64), tf.constant([""])
        start = Hypotheses(empty, zero, mix_in(1, seed)[None], zero, empty, zero)
        any_number = Hypotheses(*[tf.TensorShape([None])] * len(start))
        shapes = Nodes(*(each.shape for each in NODES))
        _, _, beams, ended = tf.while_loop(
            lambda step, _, beams, __: (step <= MAX_TOKENS) & (tf.size(beams.score) > 0),
            advance,
            (0, node, start, start.take(np.zeros(0, np.int32))),
            shape_invariants=(tf.TensorShape([]), shapes, any_number, any_number),
        )
        has_ended = tf.size(ended.score) > 0
        cut_off = _joined(beams, start._replace(score=zero + _NEVER))
        found = tf.cond(has_ended, lambda: ended, lambda: cut_off)
        return found.take(tf.argmax(found.score)), has_ended

    def _options(
        self, step: tf.Tensor, nodes: Nodes, beams: Hypotheses, rules: Rules, pieces: tf.Tensor
    ) -> tuple[Hypotheses, tf.Tensor, tf.Tensor]:
        """Returns the allowed continuations, and each one's parent and token."""
        best = tf.math.top_k(nodes.log_probabilities, TOKENS_CONSIDERED)
        scores, tokens = (tf.reshape(each, [-1]) for each in best)
        scores, parents = (
            tf.cast(scores, tf.float64),
            tf.range(tf.size(tokens)) // TOKENS_CONSIDERED,
        )
        old, piece, is_end = beams.take(parents), tf.gather(pieces, tokens), tokens == self._end
        may_stop = tf.gather(nodes.log_probabilities[:, self._full_stop], parents) > MAY_STOP
        has_stop = old.stop != ""
        options = Hypotheses(
            old.text + piece,
            old.score + scores,
            mix_in(old.digest, tf.cast(tokens, tf.int64)),
            tf.where(step > 0, tf.minimum(old.lowest, scores), 0),
            tf.where(~has_stop & may_stop & (tokens != self._full_stop), old.text, old.stop),
            tf.where(has_stop, tf.minimum(old.lowest_after_stop, scores), 0),
        )
        is_text = tf.where(is_end, step > 0, piece != "")
        allowed = tf.where(is_text & allows(rules, options.text, is_end))[:, 0]
        return options.take(allowed), tf.gather(parents, allowed), tf.gather(tokens, allowed)


def _joined(first: Hypotheses, second: Hypotheses) -> Hypotheses:
    return Hypotheses(*(tf.concat(pair, 0) for pair in zip(first, second, strict=True)))


def _with_noise(options: Hypotheses) -> tf.Tensor:
    """Sorting by this draws from the likely options of one beam, and puts the others last."""
    uniform = (tf.cast(options.digest, tf.float64) + 0.5) / PRIME
    is_likely = options.score >= tf.reduce_max(options.score) + math.log(MIN_SHARE)
    return options.score + tf.where(is_likely, -tf.math.log(-tf.math.log(uniform)), _NEVER)
