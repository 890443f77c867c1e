"""The one resize that training and captioning both go through."""

import tensorflow as tf


def resize_photo(photo: tf.Tensor, size: int) -> tf.Tensor:
    """Squashes [H, W, 3] in 0..255 to float32 [size, size, 3], with core ops only.

    Nothing is cropped, as a caption is about the whole picture. A photo of the right size comes
    back unchanged.
    """
    resized = tf.image.resize(photo, (size, size), method="bicubic", antialias=True)
    return tf.clip_by_value(resized, 0.0, 255.0)  # Bicubic overshoots at sharp edges.
