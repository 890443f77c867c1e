"""Adam for a custom loop."""

import math
from collections.abc import Mapping, Sequence

import keras
import numpy as np
import tensorflow as tf

_BETA_2 = 0.999
_EPSILON = 1e-8


class Adam:
    """Averages gradients over replicas, then clips them, then takes one fused Adam step.

    Keras's Adam clips each replica before averaging, so its result depends on how many there are,
    and it makes several passes over each weight.

    Args:
        weights: What it trains, by name.
        learning_rate: The rate at the start.
        clip_norm: The largest norm of all the gradients together.
        final_rate_share: The share of the rate that is left at the end of a cosine decay.
        beta_1: The momentum.
        masks: For some weights, ones where they may change and zeros where not.
        rate_shares: For some weights, a factor on the rate.

    Attributes:
        state: Its own variables by name, for checkpoints.
    """

    def __init__(
        self,
        weights: Mapping[str, keras.Variable],
        learning_rate: float,
        clip_norm: float,
        final_rate_share: float = 1.0,
        beta_1: float = 0.9,
        masks: Mapping[str, np.ndarray] | None = None,
        rate_shares: Mapping[str, float] | None = None,
    ) -> None:
        self._weights = {name: each.value for name, each in weights.items() if each.trainable}
        self._learning_rate, self._final_rate_share = learning_rate, final_rate_share
        self._clip_norm, self._beta_1 = clip_norm, beta_1
        self._masks, self._rate_shares = masks or {}, rate_shares or {}
        self.state = {"updates": tf.Variable(0, dtype=tf.int64, trainable=False)} | {
            f"{moment}/{name}": tf.Variable(tf.zeros(weight.shape), trainable=False)
            for name, weight in self._weights.items()
            for moment in "mv"
        }

    @property
    def variables(self) -> list[tf.Variable]:
        """What `apply` wants the gradients of."""
        return list(self._weights.values())

    def apply(self, gradients: Sequence[tf.Tensor | None], progress: tf.Tensor) -> tf.Tensor:
        """Updates the weights, `progress` (0 to 1) into the decay. Returns the gradient's norm."""
        dense = {
            name: tf.convert_to_tensor(gradient)
            for name, gradient in zip(self._weights, gradients, strict=True)
            if gradient is not None
        }
        dense |= {name: dense[name] * mask for name, mask in self._masks.items()}
        replica = tf.distribute.get_replica_context()
        if replica.num_replicas_in_sync > 1:
            dense = replica.all_reduce("mean", dense)
        norm = tf.linalg.global_norm(list(dense.values()))
        dense = tf.cond(
            norm > self._clip_norm,
            lambda: {name: each * (self._clip_norm / norm) for name, each in dense.items()},
            lambda: dense,
        )

        # Every replica holds the same gradient, so each updates its own copy through its handle.
        counter = self.state["updates"]
        tf.raw_ops.AssignAddVariableOp(resource=counter.handle, value=tf.constant(1, tf.int64))
        updates = tf.cast(counter, tf.float32)
        cosine = (1 + tf.cos(math.pi * progress)) / 2
        rate = self._learning_rate * (cosine + self._final_rate_share * (1 - cosine))
        for name, gradient in dense.items():
            tf.raw_ops.ResourceApplyAdam(
                var=self._weights[name].handle,
                m=self.state[f"m/{name}"].handle,
                v=self.state[f"v/{name}"].handle,
                beta1_power=self._beta_1**updates,
                beta2_power=_BETA_2**updates,
                lr=rate * self._rate_shares.get(name, 1.0),
                beta1=self._beta_1,
                beta2=_BETA_2,
                epsilon=_EPSILON,
                grad=gradient,
            )
        return norm

    def clip_weights(self, bound: float) -> None:
        for weight in self.variables:
            clipped = tf.clip_by_value(weight, -bound, bound)
            tf.raw_ops.AssignVariableOp(resource=weight.handle, value=clipped)
