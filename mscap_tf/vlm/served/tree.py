"""Sequences that share one cache. Each names the slots that it may see."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from mscap_tf.vlm import network
from mscap_tf.vlm.adapter import Adapter
from mscap_tf.vlm.base import Base
from mscap_tf.vlm.dense import frozen
from mscap_tf.vlm.runtime import UNSEEN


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

    def __init__(self, base: Base, adapter: Adapter) -> None:
        self._sizes, self._decoder = base.sizes, network.load_decoder(base, adapter)
        self._embeddings = frozen(base.embed(np.arange(base.sizes.vocabulary_size)))
        self.names, self._s = list(adapter.s), frozen(np.stack(list(adapter.s.values())))
        self._step = traced_once(
            self._decode,
            NODES.cache,
            NODES.seen,
            tf.TensorSpec([None, base.sizes.width]),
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
            "unseen": (1 - seen[None]) * UNSEEN,
            "mix": mix,
            "wanted": wanted,
        }
        layers = tf.split(cache, 2 * sizes.layers)
        inputs |= {f"cache_{number}": each for number, each in enumerate(layers)}
        matrices = tf.unstack(tf.gather(self._s.value, s))
        inputs |= {f"s_{number}": each for number, each in enumerate(matrices)}
        logits, added = network.step(self._decoder, inputs)
        cache = tf.concat([cache, added], 2)
        return Nodes(cache, tf.gather(seen, wanted), tf.nn.log_softmax(logits))
