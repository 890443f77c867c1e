"""From an encoder's features to a decoder's width."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mscap_tf.layers.linear import Layer, Linear


@keras.saving.register_keras_serializable("mscap_tf")
class PhotoProjection(Layer):
    """`((x - mean) / scale) W + b`.

    Raw features share a large mean that hides how photos differ, and a decoder then learns to
    ignore them. One scale serves all features, so a feature that never varies does no harm.
    """

    def __init__(self, feature_size: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mean = self.weight("mean", (feature_size,), "zeros", trainable=False)
        self.scale = self.weight("scale", (), "ones", trainable=False)
        self.project = Linear(feature_size, units)

    def adapt(self, features: np.ndarray) -> None:
        """Takes the mean and scale from a sample of training photos, [N, F]."""
        mean = features.mean(axis=0)
        self.mean.assign(mean)
        self.scale.assign(float((features - mean).std()) or 1.0)

    def standardize(self, features: tf.Tensor) -> tf.Tensor:
        return (features - self.mean) / self.scale

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return self.project(self.standardize(features))
