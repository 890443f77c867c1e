"""Both judges for one corpus: trained once, kept in the cache, and asked by style name."""

import hashlib
import json
import logging
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from mscap_tf.errors import InputError
from mscap_tf.evaluation.judges.judge import Judge
from mscap_tf.evaluation.judges.logistic import LogisticJudge
from mscap_tf.evaluation.judges.textcnn import TextCnnJudge
from mscap_tf.evaluation.words import TrainingText, Words
from mscap_tf.support.arrays import read_arrays, write_arrays
from mscap_tf.support.files import cache_dir

_log = logging.getLogger(__name__)

JUDGES: Mapping[str, type[Judge]] = {"textcnn": TextCnnJudge, "logistic": LogisticJudge}
RECIPE_VERSION = 1
"""Part of the cache key: raise it when a judge's training changes."""
HOLD_OUT_ONE_IN = 10


class Panel:
    """The judges of a text with two or more styles. Answers are keyed by the judge's name."""

    def __init__(self, text: TrainingText) -> None:
        classes = text.classes()
        self._styles = list(classes)
        parts = [_hold_out(sentences) for sentences in classes.values()]
        self._held_out = {style: part[1] for style, part in zip(classes, parts, strict=True)}
        training = [part[0] for part in parts]
        key = hashlib.sha256(json.dumps([RECIPE_VERSION, training]).encode()).hexdigest()
        folder = cache_dir() / "judges" / key[:32]
        self._judges = {
            name: _load_or_train(kind, training, folder / f"{name}.npz")
            for name, kind in JUDGES.items()
        }

    def calls_styled(self, sentences: Sequence[Words], style: str) -> dict[str, np.ndarray]:
        """For each sentence, whether it is nearer to `style` than to factual (cls2)."""
        output = len(self._styles) + self._styles.index(style) - 1
        return {name: j.logits(sentences)[:, output] > 0 for name, j in self._judges.items()}

    def picks_style(self, sentences: Sequence[Words], style: str) -> dict[str, np.ndarray]:
        """For each sentence, whether `style` is the likeliest of all the styles (cls5)."""
        count, wanted = len(self._styles), self._styles.index(style)
        return {
            name: judge.logits(sentences)[:, :count].argmax(axis=1) == wanted
            for name, judge in self._judges.items()
        }

    def accuracy(self) -> dict[str, dict[str, Any]] | None:
        """Balanced accuracy in percent on the held-out text, or None if a style has none."""
        if not all(self._held_out.values()):
            return None
        factual, *styles = self._styles
        recalls = [self.picks_style(texts, style) for style, texts in self._held_out.items()]
        result: dict[str, dict[str, Any]] = {
            name: {"cls5": 100 * fmean(recall[name].mean() for recall in recalls), "cls2": {}}
            for name in self._judges
        }
        for style in styles:
            hits = self.calls_styled(self._held_out[style], style)
            false_alarms = self.calls_styled(self._held_out[factual], style)
            for name in self._judges:
                gap = hits[name].mean() - false_alarms[name].mean()
                result[name]["cls2"][style] = 50 * (1 + float(gap))
        return result


def _hold_out(sentences: Sequence[Words]) -> tuple[list[Words], list[Words]]:
    """Splits by a hash of the words, so that a repeated sentence is never on both sides."""
    training: list[Words] = []
    held_out: list[Words] = []
    for words in sentences:
        held = zlib.crc32(json.dumps(words).encode()) % HOLD_OUT_ONE_IN == 0
        (held_out if held else training).append(words)
    return (training, held_out) if training else (held_out, [])


def _load_or_train(kind: type[Judge], classes: Sequence[Sequence[Words]], path: Path) -> Judge:
    if path.exists():
        try:
            weights = read_arrays(path)
            return kind(json.loads(weights.pop("vocabulary").tobytes()), weights)
        except (InputError, KeyError, ValueError) as error:
            _log.warning("%s; training this judge again", error)
    _log.info("Training the %s judge, once for this text", path.stem)
    judge = kind.train(classes)
    vocabulary = np.frombuffer(json.dumps(judge.vocabulary).encode(), np.uint8)
    try:
        write_arrays(path, {"vocabulary": vocabulary, **judge.weights})
    except InputError as error:
        _log.warning("%s; the judge will be trained again next time", error)
    return judge
