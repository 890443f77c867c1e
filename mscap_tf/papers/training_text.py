"""A corpus's training sentences as tokens: the vocabulary, a summary, and the examples."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Container
from pathlib import Path

from mscap_tf.data.politeness import is_polite
from mscap_tf.data.records import FACTUAL, Corpus, Sentence
from mscap_tf.data.tokenizer import tokenize
from mscap_tf.errors import InputError
from mscap_tf.evaluation.report import Table
from mscap_tf.papers.batches import NO_PHOTO, Examples
from mscap_tf.papers.config import TrainConfig
from mscap_tf.papers.feature_files import FeatureTable
from mscap_tf.papers.manifest import read_manifest
from mscap_tf.papers.vocabulary import UNKNOWN, Vocabulary

_log = logging.getLogger(__name__)

_TOO_MANY_UNKNOWN = 0.25
_COLUMNS = (
    "style",
    "sentences",
    "impolite",
    "no words",
    "photo missing",
    "cut short",
    "unknown words",
)


class TrainingSentences:
    """The sentences that a method learns from.

    Attributes:
        vocabulary: From the training text alone, or else the starting model's.
        styles: Those of the corpus that the method learns.
    """

    def __init__(self, corpus: Corpus, config: TrainConfig) -> None:
        method = config.method
        self._corpus, self._max_length = corpus, config.decoding.max_length
        self._config = config
        self._paired_styles = {FACTUAL, *(corpus.styles if method.method == "nic_ft" else ())}
        self.styles = corpus.styles[:1] if method.method == "nic" else corpus.styles
        captions = [*corpus.train.captions, *corpus.style_text]
        tokenized = list(zip(captions, tokenize([each.text for each in captions]), strict=True))
        if config.decoding.polite:
            tokenized = [(caption, tokens) for caption, tokens in tokenized if is_polite(tokens)]
        self._impolite = Counter(each.style for each in captions)
        self._impolite.subtract(each.style for each, _ in tokenized)
        self.vocabulary = _vocabulary(tokenized, config)
        self._sentences = [
            (caption, self.vocabulary.encode(tokens))
            for caption, tokens in tokenized
            if caption.style in self.styles
        ]

    def summary(self, photos: Container[str]) -> str:
        """Counts what is learned from and what is not, given the photos that can be used."""
        rows = [list(_COLUMNS)]
        for style in self.styles:
            own = [(caption, ids) for caption, ids in self._sentences if caption.style == style]
            counts = (
                len(own) + self._impolite[style],
                self._impolite[style],
                sum(not ids for _, ids in own),
                sum(self._lacks_photo(caption, photos) for caption, _ in own),
                sum(len(ids) > self._max_length for _, ids in own),
            )
            unknown = sum(ids.count(UNKNOWN) for _, ids in own) / (sum(len(i) for _, i in own) or 1)
            if unknown > _TOO_MANY_UNKNOWN:
                self._warn_of_unknown_words(style, unknown)
            rows.append([style, *(f"{count:,}" for count in counts), f"{unknown:.1%}"])
        splits = {"training": self._corpus.train, "validation": self._corpus.held_out["val"]}
        found = [
            f"{sum(photo in photos for photo in split.photos):,} of {len(split.photos):,} {name}"
            for name, split in splits.items()
        ]
        title = (
            f"Found {' and '.join(found)} photos. {len(self.vocabulary.words):,} words are known."
        )
        return str(Table(title, rows))

    def examples(self, features: FeatureTable) -> Examples:
        kept = self._usable(features)
        for style in self.styles:
            if not any(caption.style == style for caption, _ in kept):
                need = "with a photo" if style in self._paired_styles else "with words"
                advice = ": --nopolite keeps its impolite ones" if self._impolite[style] else ""
                raise InputError(f"the style {style!r} has no training sentence {need}{advice}")
        return Examples(
            [ids[: self._max_length] for _, ids in kept],
            [self.styles.index(caption.style) for caption, _ in kept],
            [
                features.row_of(str(each.photo_id)) if self._is_paired(each) else NO_PHOTO
                for each, _ in kept
            ],
            features,
        )

    def digest(self, photos: Container[str]) -> str:
        """Changes with any sentence, pairing or word that training would see."""
        rows = [(each.style, each.photo_id, ids) for each, ids in self._usable(photos)]
        return hashlib.sha256(json.dumps([self.vocabulary.words, rows]).encode()).hexdigest()

    def _warn_of_unknown_words(self, style: str, share: float) -> None:
        if self._config.selection.init_from:
            advice = "--init_from keeps the old vocabulary, so leave it out"
        else:
            advice = f"lower --min_word_count from {self._config.method.min_word_count}"
            advice += "" if style == FACTUAL else ", or add --keep_styled_words"
        _log.warning(
            "%s: %.0f%% of its words are unknown, and no caption will have them: %s",
            style,
            100 * share,
            advice,
        )

    def _usable(self, photos: Container[str]) -> list[tuple[Sentence, list[int]]]:
        return [(c, ids) for c, ids in self._sentences if ids and not self._lacks_photo(c, photos)]

    def _lacks_photo(self, caption: Sentence, photos: Container[str]) -> bool:
        return self._is_paired(caption) and caption.photo_id not in photos

    def _is_paired(self, caption: Sentence) -> bool:
        return caption.style in self._paired_styles


def _vocabulary(tokenized: list[tuple[Sentence, list[str]]], config: TrainConfig) -> Vocabulary:
    if source := config.selection.init_from:
        return Vocabulary(read_manifest(Path(source).expanduser()).words)
    # NIC's has the styled words too, so that it can be fine-tuned on them.
    method = config.method
    vocabulary = Vocabulary.build(
        (tokens for caption, tokens in tokenized if caption.style == FACTUAL),
        (tokens for caption, tokens in tokenized if caption.style != FACTUAL),
        method.min_word_count,
        method.keep_styled_words,
    )
    if not vocabulary.words:
        raise InputError(f"no word occurs {method.min_word_count} times: lower --min_word_count")
    return vocabulary
