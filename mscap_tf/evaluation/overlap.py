"""Word overlap with human captions: BLEU, METEOR, ROUGE-L and CIDEr, each x100."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.rouge.rouge import Rouge

from mscap_tf.evaluation import bootstrap
from mscap_tf.evaluation.cider import cider
from mscap_tf.evaluation.java_tools import JavaError, Meteor, ptb_tokenize
from mscap_tf.evaluation.words import Words, split_words

Captions = Mapping[str, str]
"""Photo id -> text."""
References = Mapping[str, Sequence[str]]
"""Photo id -> one or more texts."""


class Overlap:
    """Scores captions against references, over the photos that have both.

    Args:
        texts: Every caption and reference that will be scored, so that Java starts once.

    Attributes:
        java_problem: Why the package's own tokenizer stood in for PTB's, or None.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        distinct = sorted(set(texts))
        self.java_problem: str | None = None
        try:
            words = ptb_tokenize(distinct)
        except JavaError as error:
            self.java_problem = str(error)
            words = split_words(distinct)
        self._words = dict(zip(distinct, words, strict=True))

    def reference_columns(self, captions: Captions, references: References) -> dict[str, Any]:
        """Returns BLEU, ROUGE-L and CIDEr, or nothing if no photo has references."""
        ours, theirs = self._pair(captions, references)
        if not ours:
            return {}
        candidates = {id_: [" ".join(words)] for id_, words in ours.items()}
        truths = {id_: [" ".join(words) for words in texts] for id_, texts in theirs.items()}
        bleu, _ = Bleu(4).compute_score(truths, candidates, verbose=0)
        rouge, _ = Rouge().compute_score(truths, candidates)
        scores = cider(ours, theirs).values()
        return {
            **{f"bleu{order}": 100 * score for order, score in enumerate(bleu, start=1)},
            "rouge_l": 100 * float(rouge),
            "cider": fmean(scores),
            "cider_interval": bootstrap.interval(bootstrap.resampled_means(scores)),
        }

    def content_columns(self, captions: Captions, factual: References) -> dict[str, float]:
        """Returns CIDEr against each photo's own factual captions, and against another's."""
        ours, theirs = self._pair(captions, factual)
        variants = {"content": ours} if ours else {}
        if len(ours) > 1:
            other = bootstrap.derangement(list(ours))
            variants["content_shuffled"] = {other[id_]: words for id_, words in ours.items()}
        return {name: fmean(cider(texts, theirs).values()) for name, texts in variants.items()}

    def meteor(self, scorer: Meteor, captions: Captions, references: References) -> float | None:
        ours, theirs = self._pair(captions, references)
        return scorer.score(list(ours.values()), list(theirs.values())) if ours else None

    def _pair(
        self, captions: Captions, references: References
    ) -> tuple[dict[str, Words], dict[str, list[Words]]]:
        photo_ids = [photo_id for photo_id in captions if references.get(photo_id)]
        return (
            {id_: self._words[captions[id_]] for id_ in photo_ids},
            {id_: [self._words[text] for text in references[id_]] for id_ in photo_ids},
        )
