"""The loop's validation callback: captions for held-out photos, their scores, and samples."""

import logging
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from mscap_tf.data.records import FACTUAL, Caption, Corpus
from mscap_tf.data.vocabulary import PAD
from mscap_tf.evaluation.validation import SPLIT, ValidationScorer
from mscap_tf.inference.writer import Writer
from mscap_tf.support.errors import InputError
from mscap_tf.training.board import Board
from mscap_tf.training.task import Phase, prefixed
from mscap_tf.vision.features import FeatureTable
from mscap_tf.vision.thumbnails import thumbnail

_log = logging.getLogger(__name__)

SAMPLES = 4
_GATE_PHOTOS = 32


class Validation:
    """Call it with a phase, a step and the board, for that phase's `merit`."""

    def __init__(self, corpus: Corpus, writer: Writer, features: FeatureTable, count: int) -> None:
        paths = corpus.held_out[SPLIT].photos
        self._photos = [photo for photo in paths if photo in features][:count]
        if not self._photos:
            raise InputError("none of the validation photos can be used")
        self._features = features.of(self._photos)
        self._thumbnails = [thumbnail(paths[photo]) for photo in self._photos[:SAMPLES]]
        self._writer = writer
        self._scorer = ValidationScorer(corpus)

    def __call__(self, phase: Phase, step: int, board: Board) -> float:
        writer, features = self._writer, self._features
        texts, gates = {}, {}
        for number in phase.styles:
            style, numbers = writer.manifest.styles[number], np.full(len(features), number)
            words = writer.search(features, numbers)[:, 0]
            texts[style] = [writer.text(row) for row in words]
            few = [rows[:_GATE_PHOTOS] for rows in (features, numbers, words)]
            if (gate := writer.gates(*few)) is not None:
                gates[f"gate/{style}"] = float(gate.sum() / np.count_nonzero(few[2] != PAD))
        scores = self._scorer.score(
            [
                Caption(text, style, photo)
                for style, own in texts.items()
                for photo, text in zip(self._photos, own, strict=True)
            ]
        )
        result = merit(scores, list(texts), phase.wants_style)
        board.scalars(step, prefixed("validation", {**scores, "merit": result}) | gates)
        for index, photo in enumerate(self._thumbnails):
            board.sample(step, index, photo, {style: own[index] for style, own in texts.items()})
        _log.info("Step %d: merit %.1f\n%s", step, result, _describe(scores, texts))
        return result


def merit(scores: Mapping[str, float], styles: Sequence[str], wants_style: bool) -> float:
    """The mean content over styles. With `wants_style`, plainness and tics count against it."""

    def of(style: str) -> float:
        if not wants_style or style == FACTUAL:
            return scores[f"content/{style}"]
        catchphrase = max(scores[f"ending/{style}"], scores[f"tic/{style}"]) / 100
        return (
            scores[f"content/{style}"] * (scores[f"style/{style}"] / 100) ** 3 * (1 - catchphrase)
        )

    return fmean(map(of, styles))


def _describe(scores: Mapping[str, float], texts: Mapping[str, Sequence[str]]) -> str:
    lines = []
    for style, own in texts.items():
        names = [
            name for name in ("content", "style", "ending", "tic") if f"{name}/{style}" in scores
        ]
        figures = ", ".join(f"{name} {scores[f'{name}/{style}']:.0f}" for name in names)
        lines.append(f"  {style} ({figures}): {own[0]}")
    return "\n".join(lines)
