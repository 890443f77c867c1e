"""The loop's validation callback: captions for held-out photos, their scores, and samples."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from mscap_tf.data.records import Corpus, Sentence
from mscap_tf.errors import InputError
from mscap_tf.evaluation.validation import SPLIT, ValidationScorer, selection_score
from mscap_tf.media.thumbnails import thumbnail
from mscap_tf.papers.features.table import FeatureTable
from mscap_tf.papers.model import LSTMModel
from mscap_tf.papers.mscap.generator import Generator
from mscap_tf.training.board import Board
from mscap_tf.training.task import Phase, prefixed

_log = logging.getLogger(__name__)

SAMPLES = 4
_GATE_PHOTOS = 32
_LOGGED = {"content": 0, "style": 0, "ending": 0, "tic": 0, "gate": 2}  # with their decimals


class Validation:
    """Call it with a phase, a step and the board, for that phase's `selection_score`."""

    def __init__(
        self, corpus: Corpus, model: LSTMModel, features: FeatureTable, count: int
    ) -> None:
        paths = corpus.held_out[SPLIT].photos
        self._photos = [photo for photo in paths if photo in features][:count]
        if not self._photos:
            raise InputError("none of the validation photos can be used")
        self._features = features.of(self._photos)
        self._thumbnails = [thumbnail(paths[photo]) for photo in self._photos[:SAMPLES]]
        self._model = model
        self._scorer = ValidationScorer(corpus)

    def __call__(self, phase: Phase, step: int, board: Board) -> float:
        model, features = self._model, self._features
        texts, gates = {}, {}
        for number in phase.styles:
            style, numbers = model.styles[number], np.full(len(features), number)
            words = model.search(features, numbers)[:, 0]
            texts[style] = model.texts(words)
            if isinstance(model.network, Generator):
                few = [rows[:_GATE_PHOTOS] for rows in (features, numbers, words)]
                gates[f"gate/{style}"] = float(model.network.gates(*few).mean())
        scores = self._scorer.score(
            [
                Sentence(text, style, photo)
                for style, own in texts.items()
                for photo, text in zip(self._photos, own, strict=True)
            ]
        )
        result = selection_score(scores, list(texts), phase.wants_style)
        board.scalars(step, prefixed("validation", {**scores, "selection_score": result}) | gates)
        for index, photo in enumerate(self._thumbnails):
            board.sample(step, index, photo, {style: own[index] for style, own in texts.items()})
        _log.info(
            "Step %d: selection score %.1f\n%s", step, result, _describe(scores | gates, texts)
        )
        return result


def _describe(scores: Mapping[str, float], texts: Mapping[str, Sequence[str]]) -> str:
    lines = []
    for style, own in texts.items():
        figures = ", ".join(
            f"{name} {scores[f'{name}/{style}']:.{decimals}f}"
            for name, decimals in _LOGGED.items()
            if f"{name}/{style}" in scores
        )
        lines.append(f"  {style} ({figures}): {own[0]}")
    return "\n".join(lines)
