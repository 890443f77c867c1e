"""Stylized image captioning. Importing this package does not load TensorFlow."""

from mscap_tf.inference.captioner import Caption, Captioner
from mscap_tf.support.errors import InputError

__all__ = ["Caption", "Captioner", "InputError"]
