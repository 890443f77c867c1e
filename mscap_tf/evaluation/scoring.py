"""Every column of the results tables for one set of captions, and its comparison with another."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mscap_tf.data.records import FACTUAL, Corpus, Sentence, Split
from mscap_tf.errors import InputError
from mscap_tf.evaluation.captions import captions_by_style, references_by_photo
from mscap_tf.evaluation.judges import JUDGES, Panel
from mscap_tf.evaluation.overlap import (
    Captions,
    JavaError,
    Meteor,
    Overlap,
    References,
    interval,
    resampled_means,
)
from mscap_tf.evaluation.repetition import Repetition
from mscap_tf.evaluation.trigram import TrigramModel
from mscap_tf.evaluation.words import TrainingText, split_words

_log = logging.getLogger(__name__)

FORMAT_VERSION = 1
SCALE = "Every score but ppl is x100. CIDEr and content run from 0 to 1000, the rest to 100."
GROUPS = ("styles", "human", "factual_as")
COLUMNS = (
    *("bleu1", "bleu2", "bleu3", "bleu4", "meteor", "rouge_l", "cider", "cider_interval"),
    *("content", "content_shuffled", "ppl", "unknown", "cls2", "cls5"),
    *("unique", "ending", "tic", "stutter"),
)

_Texts = dict[tuple[str, str], str]
"""(photo id, style) -> caption."""


@dataclass(frozen=True)
class _Row:
    """Captions to be scored as one style, and what they are compared with."""

    group: str
    style: str
    captions: Captions
    references: References
    factual: References


def score_captions(
    captions: Sequence[Sentence], corpus: Corpus, split: str, quick: bool = False
) -> dict[str, Any]:
    """Returns the content of `metrics.json`, which docs/evaluation.md describes.

    Args:
        captions: At most one for each photo of the split and each style of the corpus.
        corpus: Gives the references, and the text that the judges and trigram models learn from.
        split: A name in `corpus.held_out`.
        quick: Leaves out METEOR and the `human` and `factual_as` rows.

    Raises:
        InputError: For an unknown split, photo or style, or a duplicate.
    """
    by_style = captions_by_style(captions, corpus, split)
    held_out = corpus.held_out[split]
    rows = list(_rows(by_style, held_out, corpus.styles))
    rows = [row for row in rows if row.group == "styles" or not quick]
    overlap = Overlap(caption.text for caption in (*captions, *held_out.captions))
    language = _LanguageScorer(TrainingText.of(corpus))
    metrics: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "split": split,
        "photos": len(held_out.photos),
        "scale": SCALE,
        **{group: {} for group in GROUPS},
        "judges": language.panel.accuracy() if language.panel else None,
    }
    for row in rows:
        metrics[row.group][row.style] = {
            "captions": len(row.captions),
            **dict.fromkeys(COLUMNS),
            **overlap.reference_columns(row.captions, row.references),
            **overlap.content_columns(row.captions, row.factual),
            **language.columns(row.captions, row.style),
        }

    warnings = list(_coverage_warnings(rows, held_out, corpus.styles))
    if overlap.java_problem:
        warnings.append(
            f"{overlap.java_problem}: METEOR is missing, and the other overlap scores use this "
            "package's tokenizer, not PTB's, so they differ slightly from published ones."
        )
    elif not quick:
        try:
            with Meteor() as meteor:
                for row in rows:
                    score = overlap.meteor(meteor, row.captions, row.references)
                    metrics[row.group][row.style]["meteor"] = score
        except JavaError as error:
            warnings.append(f"METEOR is missing: {error}.")
    for warning in warnings:
        _log.warning("%s", warning)
    metrics["notes"] = [*warnings, *_reasons_for_gaps(metrics, corpus.styles, quick)]
    return metrics


def _rows(by_style: Mapping[str, Captions], split: Split, styles: Sequence[str]) -> Iterator[_Row]:
    factual = references_by_photo(split, FACTUAL)
    for style, captions in by_style.items():
        references = references_by_photo(split, style)
        yield _Row("styles", style, captions, references, factual)
        # A photo's first human caption is scored against the others, never against itself.
        if first := {id_: references[id_][0] for id_ in captions if id_ in references}:
            others = {id_: references[id_][1:] for id_ in first}
            yield _Row("human", style, first, others, others if style == FACTUAL else factual)
    for style in styles:
        if style != FACTUAL and FACTUAL in by_style:
            references = references_by_photo(split, style)
            yield _Row("factual_as", style, by_style[FACTUAL], references, factual)


class _LanguageScorer:
    """The columns that look at the captions alone, by what the training text is like."""

    def __init__(self, text: TrainingText) -> None:
        self.panel = Panel(text) if text.judged_styles else None
        self._trigrams = {style: TrigramModel(own) for style, own in text.by_style.items() if own}
        self._repetition = Repetition(text.by_style[FACTUAL])

    def columns(self, captions: Captions, style: str) -> dict[str, Any]:
        sentences = split_words(captions.values())
        if style not in self._trigrams:
            return self._repetition.score(sentences)
        perplexity = self._trigrams[style].perplexity(sentences)
        columns: dict[str, Any] = {"ppl": perplexity.value, "unknown": perplexity.unknown_percent}
        if self.panel:
            columns["cls5"] = _percent(self.panel.picks_style(sentences, style))
            if style != FACTUAL:
                columns["cls2"] = _percent(self.panel.calls_styled(sentences, style))
        return columns | self._repetition.score(sentences)


def _percent(verdicts: Mapping[str, np.ndarray]) -> dict[str, float]:
    return {judge: 100 * float(verdict.mean()) for judge, verdict in verdicts.items()}


def _coverage_warnings(rows: Sequence[_Row], split: Split, styles: Sequence[str]) -> Iterator[str]:
    scored = {row.style: row for row in rows if row.group == "styles"}
    if absent := [style for style in styles if style not in scored]:
        yield f"There are no captions in these styles: {', '.join(absent)}."
    for style, row in scored.items():
        count = len(row.captions)
        if count < len(split.photos):
            yield f"{style}: only {count} of the {len(split.photos)} photos have a caption."
        referenced = {
            kind: len(row.captions.keys() & references.keys())
            for kind, references in {FACTUAL: row.factual, style: row.references}.items()
        }
        for kind, covered in referenced.items():
            if 0 < covered < count:
                yield f"{style}: only {covered} of {count} captions have {kind} references."
        if 1 in referenced.values():
            yield f"{style}: CIDEr over one photo is always 0, as it weighs words across photos."


def _reasons_for_gaps(
    metrics: Mapping[str, Any], styles: Sequence[str], quick: bool
) -> Iterator[str]:
    rows = metrics["styles"]
    if unreferenced := [style for style, row in rows.items() if row["cider"] is None]:
        yield f"No references, so no BLEU, METEOR, ROUGE-L or CIDEr: {', '.join(unreferenced)}."
    if all(row["content"] is None for row in rows.values()):
        yield "No factual references, so no content score."
    if untrained := [style for style, row in rows.items() if row["ppl"] is None]:
        yield f"No training text beside the references, so no ppl or cls: {', '.join(untrained)}."
    if len(styles) == 1:
        yield "The data has one style, so there are no judges and no cls2 or cls5."
    elif metrics["judges"] is None:
        yield "A style has too little training text to measure the judges' accuracy."
    if quick:
        yield "Quick scoring leaves out METEOR and the human and factual rows."
    elif FACTUAL not in rows:
        yield "No factual captions were given, so none are scored as the other styles."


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
    means = resampled_means(better - baseline)
    # Counting the sample itself keeps p above 0, which no finite bootstrap can show.
    tail = (1 + min(np.sum(means <= 0), np.sum(means >= 0))) / (1 + len(means))
    return {
        "better": float(better.mean()),
        "baseline": float(baseline.mean()),
        "difference": float(np.mean(better - baseline)),
        "interval": interval(means),
        "p": min(1.0, 2 * float(tail)),
    }
