"""The critic's side of MSCap's adversarial loss (Eq. 5, in the Wasserstein form of 3.8)."""

from collections.abc import Callable

import tensorflow as tf

from mscap_tf.layers.noise import Noise
from mscap_tf.papers.mscap.soft_text import SoftText

PENALTY_WEIGHT = 10.0
WEIGHT_BOUND = 0.01

Critic = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


def wasserstein_estimate(critic: Critic, real: SoftText, fake: SoftText) -> tf.Tensor:
    """`E[D(real)] - E[D(fake)]`, which the critic maximises."""
    return tf.reduce_mean(critic(*real)) - tf.reduce_mean(critic(*fake))


def gradient_penalty(critic: Critic, real: SoftText, fake: SoftText, noise: Noise) -> tf.Tensor:
    """`E[(|grad D| - 1)^2]` at random points between real and fake (Gulrajani et al. 2017)."""
    steps = tf.maximum(tf.shape(real.present)[1], tf.shape(fake.present)[1])
    real, fake = real.padded(steps), fake.padded(steps)
    share = noise.uniform(tf.shape(real.present[:, :1]))
    words = fake.words + share[..., None] * (real.words - fake.words)
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(words)
        scores = critic(words, fake.present + share * (real.present - fake.present))
    squares = tf.reduce_sum(tf.square(tape.gradient(scores, words)), axis=[1, 2])
    # The root of exactly 0, which a constant critic gives, has no finite gradient.
    return tf.reduce_mean(tf.square(tf.sqrt(squares + 1e-12) - 1))
