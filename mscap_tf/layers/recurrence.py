"""Unrolling a recurrent cell with as little work inside the loop as its equations allow."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from mscap_tf.layers.linear import matmul

Tensors = list[tf.Tensor]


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

    def advance(current: tf.Tensor, recurrent: tf.Tensor, previous: Tensors) -> Tensors:
        return tf.nest.flatten(
            update(current, recurrent, tf.nest.pack_sequence_as(state, previous))
        )

    @tf.custom_gradient
    def run(inputs: tf.Tensor, kernel: tf.Tensor, *initial: tf.Tensor) -> tuple[Tensors, Any]:
        # Cut off from any tape around this call, which would keep every step's workings.
        inputs, kernel, *first = map(tf.stop_gradient, (inputs, tf.cast(kernel, dtype), *initial))
        transposed = tf.transpose(kernel)  # A thin product is a third faster from this layout.

        def forward(carried: tuple[Tensors, tf.Tensor], current: tf.Tensor) -> Any:
            recurrent = matmul(carried[0][0], transposed, dtype, transpose_b=True)
            return advance(current, recurrent, carried[0]), recurrent

        states, products = tf.scan(forward, inputs, (first, inputs[0]), parallel_iterations=1)

        def gradient(*upstream: tf.Tensor) -> Tensors:
            before = [tf.concat([a[None], b[:-1]], 0) for a, b in zip(first, states, strict=True)]

            def backward(carried: tuple[Tensors, Any, Any], saved: Any) -> Any:
                *sources, from_above = saved
                with tf.GradientTape(watch_accessed_variables=False) as tape:
                    tape.watch(sources)
                    after = advance(*sources)
                d_after = [a + b for a, b in zip(carried[0], from_above, strict=True)]
                d_input, d_recurrent, d_before = tape.gradient(after, sources, d_after, "zero")
                d_before[0] += matmul(d_recurrent, kernel, dtype, transpose_b=True)
                return d_before, d_input, d_recurrent

            d_states, d_inputs, d_products = tf.scan(
                backward,
                (inputs, products, before, [tf.convert_to_tensor(each) for each in upstream]),
                ([tf.zeros_like(each) for each in first], inputs[0], inputs[0]),
                parallel_iterations=1,
                reverse=True,
            )
            hidden = tf.reshape(before[0], [-1, kernel.shape[0]])
            d_products = tf.reshape(d_products, [-1, kernel.shape[1]])
            d_kernel = matmul(hidden, d_products, dtype, transpose_a=True)
            return [d_inputs, d_kernel, *(each[0] for each in d_states)]

        return states, gradient

    states = run(inputs, tf.convert_to_tensor(kernel), *tf.nest.flatten(state))
    return tf.nest.pack_sequence_as(state, tf.nest.flatten(states))
