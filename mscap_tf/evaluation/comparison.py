"""Whether one model's captions are more often styled than another's, beyond chance."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mscap_tf.data.records import FACTUAL, Corpus, Sentence
from mscap_tf.errors import InputError
from mscap_tf.evaluation import bootstrap
from mscap_tf.evaluation.judges.panel import JUDGES, Panel
from mscap_tf.evaluation.words import TrainingText, split_words

_log = logging.getLogger(__name__)

_Texts = dict[tuple[str, str], str]
"""(photo id, style) -> caption."""


def compare_style_accuracy(
    better: Sequence[Sentence], baseline: Sequence[Sentence], corpus: Corpus
) -> dict[str, Any]:
    """A paired bootstrap over photos of cls2, averaged over the styles other than factual.

    Returns:
        `photos`, `styles`, and under `judges`, for each judge: both means (`better`, `baseline`),
        their `difference` with its 95% `interval`, in percentage points, and the two-sided `p`.
    """
    ours, theirs = _styled(better, corpus, "captions"), _styled(baseline, corpus, "baseline")
    shared = ours.keys() & theirs.keys()
    styles = [style for style in corpus.styles if any(style == name for _, name in shared)]
    photos = sorted({id_ for id_, _ in shared if all((id_, style) in shared for style in styles)})
    if len(photos) < 2:
        raise InputError("the captions and the baseline share styled captions of under two photos")
    if unpaired := len(ours) + len(theirs) - 2 * len(photos) * len(styles):
        _log.warning("Styled captions left out of the comparison for lack of a pair: %d", unpaired)

    text = TrainingText.of(corpus)
    if unjudged := [style for style in styles if style not in text.judged_styles]:
        raise InputError(f"a baseline needs factual and {unjudged[0]} text for the judges to learn")
    panel = Panel(text)
    our_cls2, their_cls2 = (_cls2_by_photo(panel, x, photos, styles) for x in (ours, theirs))
    return {
        "photos": len(photos),
        "styles": styles,
        "judges": {name: _paired_bootstrap(our_cls2[name], their_cls2[name]) for name in JUDGES},
    }


def _styled(captions: Sequence[Sentence], corpus: Corpus, name: str) -> _Texts:
    texts: _Texts = {}
    for caption in captions:
        photo_id, style = caption.photo_id, caption.style
        if style not in corpus.styles:
            known = ", ".join(corpus.styles)
            raise InputError(f"unknown style {style!r} in the {name}: this data has {known}")
        if photo_id is None:
            raise InputError(f"{caption.text!r} in the {name} names no photo")
        if (photo_id, style) in texts:
            raise InputError(f"photo {photo_id!r} has two {style} captions in the {name}: keep one")
        if style != FACTUAL:
            texts[photo_id, style] = caption.text
    return texts


def _cls2_by_photo(
    panel: Panel, texts: _Texts, photos: Sequence[str], styles: Sequence[str]
) -> Mapping[str, np.ndarray]:
    verdicts = [
        panel.calls_styled(split_words(texts[photo_id, style] for photo_id in photos), style)
        for style in styles
    ]
    return {name: 100 * np.mean([v[name] for v in verdicts], axis=0) for name in JUDGES}


def _paired_bootstrap(better: np.ndarray, baseline: np.ndarray) -> dict[str, Any]:
    means = bootstrap.resampled_means(better - baseline)
    # Counting the sample itself keeps p above 0, which no finite bootstrap can show.
    tail = (1 + min(np.sum(means <= 0), np.sum(means >= 0))) / (1 + len(means))
    return {
        "better": float(better.mean()),
        "baseline": float(baseline.mean()),
        "difference": float(np.mean(better - baseline)),
        "interval": bootstrap.interval(means),
        "p": min(1.0, 2 * float(tail)),
    }
