"""Stylized image captioning. Importing this package does not load TensorFlow."""

import importlib.metadata

from mscap_tf.captioner import Captioner
from mscap_tf.errors import InputError
from mscap_tf.model import Caption

__all__ = ["Caption", "Captioner", "InputError"]
__version__ = importlib.metadata.version("mscap-tf")
