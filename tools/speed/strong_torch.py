"""The likelihood step as a PyTorch expert would write it: `nn.LSTM`, and no logits for padding."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from mscap_tf.papers.vocabulary import PAD
from speed.plain_torch import Weights, affine, factors, merge, photo, previous_words


def _in_torch_order(columns: Tensor, forget_bias: float = 0.0) -> Tensor:
    admit, keep, show, candidate = columns.chunk(4, -1)
    return torch.cat([admit, keep + forget_bias, candidate, show], -1)


def _lstm(inputs: Tensor, kernel: Tensor, recurrent: Tensor, bias: Tensor) -> Tensor:
    module = torch.nn.LSTM(len(kernel), len(recurrent), device="meta")
    weights = {
        "weight_ih_l0": _in_torch_order(kernel).T.contiguous(),
        "weight_hh_l0": _in_torch_order(recurrent).T.contiguous(),
        "bias_ih_l0": _in_torch_order(bias, forget_bias=1),
        "bias_hh_l0": torch.zeros_like(bias),
    }
    return torch.func.functional_call(module, weights, inputs)[0]


def mscap_logits(w: Weights, batch: Any, dropout: float) -> Tensor:
    """`nn.LSTM` gives no memory cell but the last, so the gate reads `h` in its place.

    That is the same arithmetic with other values: this one is for timing, and is no oracle.
    """
    real = batch.words.T != PAD
    sentences = real.nonzero()[:, 1]
    words = functional.embedding(previous_words(batch.words), w["embeddings/words"])
    style = w["embeddings/styles"][batch.styles]
    visual = batch.has_photo * photo(w, batch.features, dropout)
    kernel = torch.cat([w["lstm/project/kernel"], w["style_to_lstm/kernel"]])
    inputs = torch.cat([words, style.expand(len(words), -1, -1)], -1)
    h = _lstm(inputs, kernel, w["lstm/recurrent_kernel"], w["lstm/project/bias"])[real]
    per_sentence = (each[sentences] for each in (style, visual, batch.has_photo))
    return affine(
        w, "head", functional.dropout(merge(w, words[real], *per_sentence, h, h), dropout)
    )


def stylenet_logits(w: Weights, batch: Any, dropout: float) -> Tensor:
    words = functional.embedding(previous_words(batch.words), w["words"])
    inputs = torch.cat([photo(w, batch.features, dropout)[None], words])
    kernel = torch.cat([v @ s @ u for v, s, u in factors(w)], 1)
    h = _lstm(inputs, kernel, w["lstm/recurrent_kernel"], w["lstm/bias"])[1:]
    return affine(w, "head", functional.dropout(h[batch.words.T != PAD], dropout))
