"""The judge that counts words: TF-IDF and logistic regression."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from mscap_tf.evaluation.words import Words, words_and_pairs

MAX_FEATURES = 50_000


class LogisticJudge:
    """One regression over all styles and one for each style against factual."""

    def __init__(self, vocabulary: Sequence[str], weights: Mapping[str, np.ndarray]) -> None:
        self.vocabulary = vocabulary
        self.weights = weights
        self._vectorizer = TfidfVectorizer(analyzer=words_and_pairs, vocabulary=vocabulary)
        self._vectorizer.idf_ = weights["idf"]

    @classmethod
    def train(cls, classes: Sequence[Sequence[Words]]) -> Self:
        vectorizer = TfidfVectorizer(analyzer=words_and_pairs, max_features=MAX_FEATURES)
        features = vectorizer.fit_transform(words for texts in classes for words in texts)
        labels = np.repeat(np.arange(len(classes)), [len(texts) for texts in classes])
        pairs = [np.isin(labels, (0, style)) for style in range(1, len(classes))]
        against_factual = [_fit(features[rows], labels[rows]) for rows in pairs]
        if len(classes) > 2:
            all_styles = _fit(features, labels)
        else:  # scikit-learn gives two classes a single logit.
            all_styles = np.vstack([np.zeros_like(against_factual[0]), against_factual[0]])
        outputs = np.vstack([all_styles, *against_factual])
        weights = {"idf": vectorizer.idf_, "kernel": outputs[:, :-1].T, "bias": outputs[:, -1]}
        return cls(vectorizer.get_feature_names_out().tolist(), weights)

    def logits(self, sentences: Sequence[Words]) -> np.ndarray:
        features = self._vectorizer.transform(sentences)
        return features @ self.weights["kernel"] + self.weights["bias"]


def _fit(features: csr_matrix, labels: np.ndarray) -> np.ndarray:
    """Returns a row for each logit: its weights, then its bias."""
    model = LogisticRegression(class_weight="balanced", max_iter=1000).fit(features, labels)
    return np.column_stack([model.coef_, model.intercept_])
