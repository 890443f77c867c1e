"""The same equations in PyTorch, written the usual way: a Python loop over padded steps.

Each function takes this project's weights under their own names, so it is an oracle too.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mscap_tf.papers.batches import Batch
from mscap_tf.papers.vocabulary import END, PAD, START

Weights = Mapping[str, Tensor]
Logits = Callable[[Weights, Any, float], Tensor]
"""(weights, batch, dropout) -> [N, V] or [T x B, V], time-major."""


def parameters(variables: Mapping[str, Any]) -> dict[str, Tensor]:
    return {
        name: torch.tensor(np.array(each.numpy()), requires_grad=bool(each.trainable))
        for name, each in variables.items()
    }


def tensors(batch: Batch) -> Any:
    words, styles, features, has_photo = map(torch.from_numpy, batch)
    return Batch(words.long(), styles.long(), features, has_photo)


def affine(w: Weights, name: str, x: Tensor) -> Tensor:
    return functional.linear(x, w[f"{name}/kernel"].T, w.get(f"{name}/bias"))


def photo(w: Weights, features: Tensor, dropout: float) -> Tensor:
    standard = (features - w["photo/mean"]) / w["photo/scale"]
    return affine(w, "photo/project", functional.dropout(standard, dropout))


def previous_words(words: Tensor) -> Tensor:
    """Maps [B, T] to [T, B]."""
    return functional.pad(words[:, :-1], (1, 0), value=START).T


def lstm_update(gates: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    admit, keep, show, candidate = gates.chunk(4, -1)
    memory = torch.sigmoid(keep + 1) * memory + torch.sigmoid(admit) * torch.tanh(candidate)
    return torch.sigmoid(show) * torch.tanh(memory), memory


def merge(
    w: Weights, word: Tensor, style: Tensor, visual: Tensor, has_photo: Tensor, h: Tensor, m: Tensor
) -> Tensor:
    """MSCap's Eq. 1-2. Returns `[c; h]`."""
    terms = affine(w, "gate/from_word", word) + affine(w, "gate/from_hidden", h)
    terms = terms + affine(w, "gate/from_sentence", torch.cat([style, visual], -1))
    linguistic = torch.sigmoid(terms) * torch.tanh(m)
    evidence = torch.tanh(affine(w, "gate/gate_hidden", torch.cat([linguistic, h], -1)))
    gate = 1 - has_photo * (1 - torch.sigmoid(affine(w, "gate/gate_output", evidence)))
    return torch.cat([gate * linguistic + (1 - gate) * visual, h], -1)


class Decoder:
    """MSCap's generator, partway along a batch of sentences."""

    def __init__(self, w: Weights, batch: Any, dropout: float = 0.0) -> None:
        self.w, self.dropout, self.has_photo = w, dropout, batch.has_photo
        self.style = w["embeddings/styles"][batch.styles]
        self.visual = batch.has_photo * photo(w, batch.features, dropout)
        self.h = self.m = torch.zeros_like(self.visual)

    def step(self, word: Tensor) -> Tensor:
        w = self.w
        gates = affine(w, "lstm/project", word) + affine(w, "style_to_lstm", self.style)
        self.h, self.m = lstm_update(gates + self.h @ w["lstm/recurrent_kernel"], self.m)
        merged = merge(w, word, self.style, self.visual, self.has_photo, self.h, self.m)
        return affine(w, "head", functional.dropout(merged, self.dropout))


def mscap_logits(w: Weights, batch: Any, dropout: float) -> Tensor:
    decoder = Decoder(w, batch, dropout)
    words = functional.embedding(previous_words(batch.words), w["embeddings/words"])
    return torch.cat([decoder.step(word) for word in words])


def factors(w: Weights) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Each gate's V, S and U in the factual style."""
    return zip(w["lstm/v/kernel"].chunk(4, 1), w["lstm/s/0"], w["lstm/u"], strict=True)


def stylenet_logits(w: Weights, batch: Any, dropout: float) -> Tensor:
    words = functional.embedding(previous_words(batch.words), w["words"])
    h = m = torch.zeros(len(batch.words), len(w["lstm/recurrent_kernel"]))
    matrices, logits = list(factors(w)), []
    for step, x in enumerate([photo(w, batch.features, dropout), *words]):
        gates = torch.cat([x @ v @ s @ u for v, s, u in matrices], 1) + w["lstm/bias"]
        h, m = lstm_update(gates + h @ w["lstm/recurrent_kernel"], m)
        if step:
            logits.append(affine(w, "head", functional.dropout(h, dropout)))
    return torch.cat(logits)


def likelihood(logits: Tensor, words: Tensor) -> Tensor:
    targets = words.T.flatten()
    targets = targets if len(targets) == len(logits) else targets[targets != PAD]
    return functional.cross_entropy(logits, targets, ignore_index=PAD)


def adam(w: Weights, rate: float, **options: Any) -> torch.optim.Adam:
    return torch.optim.Adam([each for each in w.values() if each.requires_grad], rate, **options)


def update(loss: Tensor, *optimizers: torch.optim.Optimizer) -> None:
    for optimizer in optimizers:
        optimizer.zero_grad()
    loss.backward()
    for optimizer in optimizers:
        torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 5.0)
        optimizer.step()


@torch.no_grad()
def beam_search(w: Weights, features: np.ndarray, beam_size: int, steps: int) -> Tensor:
    """Searches one photo, for a model that never ends a caption early."""
    one = Batch(np.zeros(1), np.zeros(1), features[None], np.ones((1, 1), np.float32))
    decoder = Decoder(w, tensors(one))
    sentences, scores = torch.full((1, 1), START), torch.zeros(1)
    for _ in range(steps):
        logits = decoder.step(w["embeddings/words"][sentences[:, -1]])
        totals = scores[:, None] + logits.log_softmax(-1)
        totals[:, : END + 2] = -torch.inf
        scores, chosen = totals.flatten().topk(beam_size)
        parents = chosen // logits.shape[1]
        sentences = torch.cat([sentences[parents], chosen[:, None] % logits.shape[1]], 1)
        for name in ("h", "m", "style", "visual", "has_photo"):
            setattr(decoder, name, getattr(decoder, name)[parents])
    return sentences[0, 1:]
