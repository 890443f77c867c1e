"""SmolVLM's byte-level BPE. TensorFlow Text's ops are not in every server."""

import json

import numpy as np
import tensorflow as tf

from mscap_tf.vlm.backbone import Backbone

# Merges stay inside these pieces. Runs of spaces are left out, since prompts have none.
_PIECE = r"'(?:s|t|re|ve|m|ll|d)| ?\pL+|\pN| ?[^\s\pL\pN]+|\s"
_BREAK = "\x1f"  # Python counts it as a space, so no prompt has one.
_NO_TOKEN, _EDGE = -2, -1


class Tokenizer:
    """`pieces` has each token's bytes. A special token has none."""

    def __init__(self, backbone: Backbone) -> None:
        model = json.loads(backbone.tokenizer.to_str())["model"]
        vocabulary, self._size = model["vocab"], backbone.sizes.vocabulary_size
        symbols = _byte_symbols()
        special = backbone.tokenizer.get_added_tokens_decoder()
        self.pieces = [b""] * self._size
        for token, number in vocabulary.items():
            if number not in special:
                self.pieces[number] = bytes(map(symbols.index, token))
        self._of_byte = np.array([vocabulary.get(each, _NO_TOKEN) for each in symbols], np.int64)
        self._of_byte[ord(_BREAK)] = _EDGE
        merges = [
            (self._key(vocabulary[first], vocabulary[second]), rank, vocabulary[first + second])
            for rank, (first, second) in enumerate(model["merges"])
        ]
        self._merges = np.array(sorted(merges), np.int64).T

    def encode(self, text: tf.Tensor) -> tf.Tensor:
        broken = tf.strings.regex_replace(text, _PIECE, rf"\0{_BREAK}")
        tokens = tf.gather(self._of_byte, tf.cast(tf.io.decode_raw(broken, tf.uint8), tf.int32))
        keys, ranks, results = map(tf.constant, self._merges)
        count = self._merges.shape[1]

        def merge_first(tokens: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            pairs = self._key(tokens, tf.concat([tokens[1:], [_EDGE]], 0))
            found = tf.minimum(tf.searchsorted(keys, pairs), count - 1)
            own = tf.where(tf.gather(keys, found) == pairs, tf.gather(ranks, found), count)
            at = tf.argmin(own, output_type=tf.int32)
            merged = tf.concat([tokens[:at], [results[found[at]]], tokens[at + 2 :]], 0)
            return tf.cond(own[at] < count, lambda: merged, lambda: tokens), own[at] < count

        tokens, _ = tf.while_loop(
            lambda _, changed: changed,
            merge_first,
            (tf.boolean_mask(tokens, tokens != _NO_TOKEN), True),
            shape_invariants=(tf.TensorShape([None]), tf.TensorShape([])),
        )
        return tf.cast(tf.boolean_mask(tokens, tokens != _EDGE), tf.int32)

    def _key(self, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        return (first - _EDGE) * (self._size - _EDGE) + second - _EDGE


def _byte_symbols() -> str:
    """The vocabulary spells a byte as its Latin-1 character, or if that is blank, a spare one."""
    spare = map(chr, range(256, 512))
    latin = bytes(range(256)).decode("latin-1")
    return "".join(each if each.isprintable() and each != " " else next(spare) for each in latin)
