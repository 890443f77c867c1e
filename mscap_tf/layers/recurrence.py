"""Unrolling a recurrent cell with as little work inside the loop as its equations allow."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from mscap_tf.layers.linear import matmul


def unroll(
    update: Callable[[tf.Tensor, tf.Tensor, Any], Any],
    inputs: tf.Tensor,
    state: Any,
    kernel: tf.Tensor,
    dtype: str,
) -> Any:
    """Returns every step's state, time-major, for `state = update(input, hidden @ kernel, state)`.

    Automatic differentiation would add up the kernel's gradient from one thin product a step.
    Here it is one large product after the loop.

    Args:
        update: The cell's elementwise part.
        inputs: [T, B, G], already multiplied by the input weights.
        state: [B, H] tensors, the hidden state first.
        kernel: [H, G], the recurrent weights.
        dtype: The precision of the matrix products.
    """

    @tf.custom_gradient
    def run(inputs: tf.Tensor, kernel: tf.Tensor, *initial: tf.Tensor) -> tuple[Any, Any]:
        frozen = tf.stop_gradient(tf.cast(kernel, dtype))

        def step(previous: Any, current: tuple[tf.Tensor, tf.Tensor]) -> Any:
            recurrent = matmul(tf.nest.flatten(previous)[0], frozen, dtype)
            return update(current[0], recurrent + current[1], previous)

        probe = tf.zeros_like(inputs)  # Its gradient is that of each step's `hidden @ kernel`.
        sources = [inputs, probe, *initial]
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(sources)
            first = tf.nest.pack_sequence_as(state, initial)
            states = tf.nest.flatten(tf.scan(step, (inputs, probe), first, parallel_iterations=1))

        def backward(*upstream: tf.Tensor) -> list[tf.Tensor]:
            dense = [tf.convert_to_tensor(gradient) for gradient in upstream]
            d_inputs, d_recurrent, *d_initial = tape.gradient(states, sources, dense)
            hidden = tf.concat([initial[0][None], states[0][:-1]], axis=0)
            hidden = tf.reshape(hidden, [-1, kernel.shape[0]])
            d_recurrent = tf.reshape(d_recurrent, [-1, kernel.shape[1]])
            return [d_inputs, matmul(hidden, d_recurrent, dtype, transpose_a=True), *d_initial]

        return states, backward

    states = run(inputs, tf.convert_to_tensor(kernel), *tf.nest.flatten(state))
    return tf.nest.pack_sequence_as(state, tf.nest.flatten(states))
