"""MSCap's joint step in plain PyTorch."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from mscap_tf.papers.config import JointConfig
from mscap_tf.papers.mscap.joint import PENALTY_WEIGHT
from mscap_tf.papers.mscap.soft_text import ENDED
from mscap_tf.papers.vocabulary import END, PAD, START, UNKNOWN
from speed.plain_torch import Decoder, Weights, adam, affine, likelihood, previous_words, update

_WIDTHS = (1, 2, 3, 4)


def highway_cnn(w: Weights, words: Tensor, present: Tensor) -> Tensor:
    taps = iter(w["taps/kernel"].T.chunk(sum(_WIDTHS)))
    inputs = (words * present[..., None]).transpose(1, 2)
    pooled = []
    for width, bias in zip(_WIDTHS, w["bias"].chunk(len(_WIDTHS)), strict=True):
        kernel = torch.stack([next(taps) for _ in range(width)], -1)
        windows = functional.conv1d(functional.pad(inputs, (0, width - 1)), kernel, bias)
        pooled.append((windows.relu() * present[:, None]).amax(-1))
    x = torch.cat(pooled, 1)
    transform, candidate = affine(w, "highway", x).chunk(2, -1)
    return affine(w, "head", x + transform.sigmoid() * (candidate.relu() - x))


def _gru_step(w: Weights, name: str, x: Tensor, h: Tensor) -> Tensor:
    keep, reset, candidate = affine(w, f"{name}/project", x).chunk(3, -1)
    past = (h @ w[f"{name}/recurrent_kernel"]).chunk(3, -1)
    candidate = torch.tanh(candidate + torch.sigmoid(reset + past[1]) * past[2])
    return candidate + torch.sigmoid(keep + past[0]) * (h - candidate)


def translate(
    w: Weights, words: Tensor, present: Tensor, style: Tensor, previous: Tensor
) -> Tensor:
    h, states = torch.zeros(len(words), len(w["encoder/recurrent_kernel"])), []
    for word in words.unbind(1):
        states.append(h := _gru_step(w, "encoder", torch.cat([word, style], 1), h))
    source = torch.stack(states, 1)
    h = ((present - functional.pad(present[:, 1:], (0, 1)))[..., None] * source).sum(1)
    logits = []
    for word in previous:
        h = _gru_step(w, "decoder", word, h)
        scores = (source @ affine(w, "attention/score", h)[..., None])[..., 0] / h.shape[1] ** 0.5
        context = ((scores + present.clamp(1e-20).log()).softmax(1)[:, None] @ source)[:, 0]
        attended = torch.tanh(affine(w, "attention/combine", torch.cat([context, h], 1)))
        logits.append(affine(w, "head", attended))
    return torch.cat(logits)


class JointStep:
    """Takes the weights of `generator`, `critic`, `classifier` and `translator`."""

    def __init__(self, networks: Mapping[str, Weights], config: JointConfig) -> None:
        self._networks, self._config = networks, config
        self._table = networks["generator"]["embeddings/words"]
        self._adam = {name: adam(w, config.joint_learning_rate) for name, w in networks.items()}

    def __call__(self, batches: Mapping[str, Any]) -> None:
        config = self._config
        for index in range(config.critic_updates):
            photos, real = (
                type(batch)(*(each[index :: config.critic_updates] for each in batch))
                for batch in (batches["critic_photos"], batches["critic_real"])
            )
            with torch.no_grad():
                texts = self._text(real.words), self._rollout(photos)
            update(self._critic_loss(*texts), self._adam["critic"])
        losses, real = self.generator_losses(batches["pairs"]), batches["real"]
        total = sum(getattr(config, f"{name}_weight") * loss for name, loss in losses.items())
        words, present = self._text(real.words)
        verdicts = highway_cnn(self._networks["classifier"], words.detach(), present)
        learners = (self._adam[name] for name in ("generator", "classifier", "translator"))
        update(total + functional.cross_entropy(verdicts, real.styles), *learners)

    def generator_losses(self, pairs: Any) -> dict[str, Tensor]:
        networks, fake = self._networks, self._rollout(pairs)
        style = networks["generator"]["embeddings/styles"][pairs.styles]
        previous = functional.embedding(previous_words(pairs.words), self._table)
        verdicts = highway_cnn(networks["classifier"], *fake)
        return {
            "adversarial": -highway_cnn(networks["critic"], *fake).mean(),
            "classification": functional.cross_entropy(verdicts, pairs.styles),
            "translation": likelihood(
                translate(networks["translator"], *fake, style, previous), pairs.words
            ),
        }

    def _text(self, words: Tensor) -> tuple[Tensor, Tensor]:
        return functional.embedding(words, self._table), (words != PAD).float()

    def _rollout(self, photos: Any) -> tuple[Tensor, Tensor]:
        decoder = Decoder(self._networks["generator"], photos)
        banned = torch.zeros(len(self._table))
        banned[[PAD, START, UNKNOWN]] = -1e9
        word, going = (
            self._table[START].expand(len(photos.styles), -1),
            torch.ones(len(photos.styles)),
        )
        words, present = [], []
        while len(words) < self._config.rollout_length and going.max() > ENDED:
            probabilities = ((decoder.step(word) + banned) / self._config.temperature).softmax(-1)
            # As in the project's own: subnormal numbers would slow this baseline unfairly.
            words.append(word := (probabilities * (probabilities > 1e-20)) @ self._table)
            present.append(going)
            going = going * (1 - probabilities[:, END])
        return torch.stack(words, 1), torch.stack(present, 1)

    def _critic_loss(self, real: tuple[Tensor, Tensor], fake: tuple[Tensor, Tensor]) -> Tensor:
        critic, steps = self._networks["critic"], max(real[1].shape[1], fake[1].shape[1])
        share = torch.rand(len(real[0]), 1, 1)
        joined = [
            functional.pad(torch.cat([w, p[..., None]], -1), (0, 0, 0, steps - p.shape[1]))
            for w, p in (real, fake)
        ]
        mixed = torch.lerp(joined[1], joined[0], share)
        words = mixed[..., :-1].requires_grad_()
        [slope] = torch.autograd.grad(
            highway_cnn(critic, words, mixed[..., -1]).sum(), words, create_graph=True
        )
        penalty = ((slope.flatten(1).norm(dim=1) - 1) ** 2).mean()
        estimate = highway_cnn(critic, *real).mean() - highway_cnn(critic, *fake).mean()
        return PENALTY_WEIGHT * penalty - estimate
