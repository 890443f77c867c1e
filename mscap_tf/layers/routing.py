"""Sending each row of a batch to the work that it needs, and no further."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def by_style(apply: Callable[[int, Any], Any], rows: Any, styles: tf.Tensor, count: int) -> Any:
    """Calls `apply(style, its rows)` for each style, and puts the results back in order.

    `rows` and the results are tensors, or nests of them.
    """
    if count == 1:
        return apply(0, rows)
    places = tf.dynamic_partition(tf.range(tf.size(styles)), tf.cast(styles, tf.int32), count)
    results = [apply(style, take(rows, place)) for style, place in enumerate(places)]
    back = tf.math.invert_permutation(tf.concat(places, axis=0))
    return take(tf.nest.map_structure(lambda *parts: tf.concat(parts, axis=0), *results), back)


def once_each(apply: Callable[[tf.Tensor], Any], keys: tf.Tensor) -> Any:
    """Returns `apply(keys)` for a vector of keys, working on each distinct key only once.

    About a third of the words in a batch of captions are distinct.
    """
    distinct, places = tf.unique(keys)
    return take(apply(distinct), places)


def take(rows: Any, places: tf.Tensor) -> Any:
    """Gathers the same rows of every tensor in a nest."""
    return tf.nest.map_structure(lambda tensor: tf.gather(tensor, places), rows)


def batch_size_of(state: Any) -> tf.Tensor:
    return tf.shape(tf.nest.flatten(state)[0])[0]
