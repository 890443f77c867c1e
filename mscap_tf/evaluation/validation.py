"""Quick scores for choosing a model during training.

They use neither Java nor the judges: a model chosen by a judge would flatter that judge's score.
"""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from mscap_tf.data.records import FACTUAL, Corpus, Sentence
from mscap_tf.evaluation.captions import captions_by_style, held_out_split, references_by_photo
from mscap_tf.evaluation.overlap import cider
from mscap_tf.evaluation.repetition import Repetition
from mscap_tf.evaluation.words import (
    TrainingText,
    Words,
    split_references,
    split_words,
    words_and_pairs,
)

SPLIT = "val"
_FALSE_ALARM_PERCENT = 5


class ValidationScorer:
    """Scores captions of the validation photos. Build it once and call it often."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        references = references_by_photo(held_out_split(corpus, SPLIT), FACTUAL)
        self._references = split_references(references)
        text = TrainingText.of(corpus)
        self._repetition = Repetition(text.by_style[FACTUAL])
        self._probe = _StyleProbe(
            text, [words for own in self._references.values() for words in own]
        )

    def score(self, captions: Sequence[Sentence]) -> dict[str, float]:
        """Returns `COLUMN/STYLE` for content, style, unique, ending, tic and stutter.

        The captions may cover only some photos. CIDEr's word weights come from the whole split,
        so a small sample is on the same scale as a large one.
        """
        scores: dict[str, float] = {}
        for style, texts in captions_by_style(captions, self._corpus, SPLIT).items():
            sentences = split_words(texts.values())
            content = cider(dict(zip(texts, sentences, strict=True)), self._references)
            columns = {"content": fmean(content.values()) if content else 0.0}
            if style != FACTUAL:
                columns["style"] = self._probe.percent_styled(sentences, style)
            columns |= self._repetition.score(sentences)
            scores |= {f"{name}/{style}": value for name, value in columns.items()}
        return scores


class _StyleProbe:
    """Naive Bayes over words and word pairs. Any two of its classes make a two-way classifier.

    Naive Bayes is quick to call a plain sentence styled, so the bar is set where few of `plain`,
    which it has not learned from, get over it.
    """

    def __init__(self, text: TrainingText, plain: Sequence[Words]) -> None:
        self._plain = plain or text.by_style[FACTUAL]
        classes = text.classes()
        self._styles = list(classes)
        self._vectorizer = CountVectorizer(analyzer=words_and_pairs, binary=True)
        counts = self._vectorizer.fit_transform(w for words in classes.values() for w in words)
        sizes = np.array([len(sentences) for sentences in classes.values()])
        labels = np.repeat(np.arange(len(sizes)), sizes)
        # Classes of equal weight are smoothed equally, so a rare word favours none of them.
        self._model = MultinomialNB(alpha=0.1, fit_prior=False)
        self._model.fit(counts, labels, sample_weight=sizes.mean() / sizes[labels])

    def percent_styled(self, sentences: Sequence[Words], style: str) -> float:
        threshold = np.percentile(self._margins(self._plain, style), 100 - _FALSE_ALARM_PERCENT)
        return 100 * float(np.mean(self._margins(sentences, style) > max(threshold, 0)))

    def _margins(self, sentences: Sequence[Words], style: str) -> np.ndarray:
        scores = self._model.predict_joint_log_proba(self._vectorizer.transform(sentences))
        return scores[:, self._styles.index(style)] - scores[:, self._styles.index(FACTUAL)]


def selection_score(scores: Mapping[str, float], styles: Sequence[str], wants_style: bool) -> float:
    """The mean content over styles. With `wants_style`, plainness and tics count against it."""

    def of(style: str) -> float:
        if not wants_style or style == FACTUAL:
            return scores[f"content/{style}"]
        catchphrase = max(scores[f"ending/{style}"], scores[f"tic/{style}"]) / 100
        return (
            scores[f"content/{style}"] * (scores[f"style/{style}"] / 100) ** 3 * (1 - catchphrase)
        )

    return fmean(map(of, styles))
