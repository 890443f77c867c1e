"""Sentences as token ids, and endless batches of them.

Batch number n depends only on the seed and n. So a run resumes without a saved iterator, and
workers agree on a batch without talking.
"""

import functools
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from mscap_tf.papers.feature_files import FeatureTable
from mscap_tf.papers.vocabulary import END, PAD, UNKNOWN

NO_PHOTO = -1

BATCHES_PER_POOL = 24
"""This many batches are drawn together and sorted by length, which leaves about 4% padding."""


class Batch(NamedTuple):
    """Arrays or tensors.

    Attributes:
        words: int32 [B, T]. Each sentence ends with `END`, then `PAD`.
        styles: int32 [B].
        features: float32 [B, F], zero where there is no photo.
        has_photo: float32 [B, 1].
    """

    words: np.ndarray
    styles: np.ndarray
    features: np.ndarray
    has_photo: np.ndarray


class Examples:
    """All the sentences of a run. Their photos' features stay on disk.

    Attributes:
        lengths: Each sentence's number of tokens, `END` included.
        styles: Each sentence's style number.
        photos: Each sentence's row in `features`, or `NO_PHOTO`.
        all_known: Whether each sentence is free of unknown words.
    """

    def __init__(
        self,
        sentences: Sequence[Sequence[int]],
        styles: Sequence[int],
        photos: Sequence[int],
        features: FeatureTable,
    ) -> None:
        self.lengths = np.array([len(sentence) + 1 for sentence in sentences])
        self.styles = np.array(styles, np.int32)
        self.photos = np.array(photos)
        self.features = features
        self.words = np.full((len(sentences), self.lengths.max()), PAD, np.int32)
        for row, sentence in zip(self.words, sentences, strict=True):
            row[: len(sentence) + 1] = [*sentence, END]
        self.all_known = (self.words != UNKNOWN).all(axis=1)

    def of_style(self, style: int) -> np.ndarray:
        """Returns the numbers of that style's sentences."""
        return np.flatnonzero(self.styles == style)

    def batch(self, rows: np.ndarray, show_photo: np.ndarray | bool = True) -> Batch:
        has_photo = (self.photos[rows] != NO_PHOTO) & show_photo
        features = np.zeros((len(rows), self.features.feature_size), np.float32)
        features[has_photo] = self.features.take(self.photos[rows][has_photo])
        words = self.words[rows, : self.lengths[rows].max()]
        return Batch(words, self.styles[rows], features, has_photo[:, None].astype(np.float32))


class Stream:
    """Draws from groups of sentences in fixed shares, going through each in shuffled epochs.

    Args:
        examples: The sentences.
        groups: Sentence numbers, each set with its weight.
        batch_size: Over all replicas.
        seed: The run's seed and this stream's name.
        bucket: Whether sentences of like length share a batch.
        deal_styles: If set, the sentences' own styles are replaced by this many, dealt evenly.
        photo_dropout: The share of sentences that come without their photo.
    """

    def __init__(
        self,
        examples: Examples,
        groups: Sequence[tuple[np.ndarray, float]],
        batch_size: int,
        seed: tuple[int, str],
        bucket: bool = True,
        deal_styles: int = 0,
        photo_dropout: float = 0.0,
    ) -> None:
        self.examples = examples
        self.batch_size = batch_size
        self._groups = [rows for rows, _ in groups]
        self.sentences = sum(map(len, self._groups))
        weights = np.array([weight for _, weight in groups], float)
        shares = weights / weights.sum()
        self._bounds = np.concatenate([[0], shares.cumsum()])
        self._seed = (seed[0], zlib.crc32(seed[1].encode()))
        self._bucket, self._deal_styles, self._photo_dropout = bucket, deal_styles, photo_dropout
        self._pool = functools.lru_cache(2)(self._draw_pool)
        self._epoch = functools.lru_cache(2 * len(groups))(self._shuffle)
        self.mean_length = float(shares @ [examples.lengths[rows].mean() for rows in self._groups])

    def batch(self, number: int, shard: int = 0, shards: int = 1) -> Batch:
        """Returns one replica's part of a batch."""
        pool, place = divmod(number, BATCHES_PER_POOL)
        part = np.split(np.arange(self.batch_size), shards)[shard]
        shown = self._random(3, number).random(self.batch_size) >= self._photo_dropout
        rows = self._pool(pool)[place]
        batch = self.examples.batch(rows[part], shown[part])
        if not self._deal_styles:
            return batch
        dealt = (number * self.batch_size + np.arange(self.batch_size)) % self._deal_styles
        styles = self._random(2, number).permutation(dealt)[part]
        return batch._replace(styles=styles.astype(np.int32))

    def _draw_pool(self, pool: int) -> np.ndarray:
        counts = np.diff(np.round(self._bounds * BATCHES_PER_POOL * self.batch_size)).astype(int)
        rows = np.concatenate([self._read(g, pool * n, n) for g, n in enumerate(counts) if n])
        random = self._random(1, pool)
        rows = random.permutation(rows)
        if self._bucket:
            rows = rows[np.argsort(self.examples.lengths[rows], kind="stable")]
        return random.permutation(rows.reshape(BATCHES_PER_POOL, self.batch_size))

    def _read(self, group: int, start: int, count: int) -> np.ndarray:
        """Returns a stretch of one group's shuffled epochs, laid end to end."""
        epochs, places = np.divmod(np.arange(start, start + count), len(self._groups[group]))
        return np.concatenate(
            [self._epoch(group, int(epoch))[places[epochs == epoch]] for epoch in np.unique(epochs)]
        )

    def _shuffle(self, group: int, epoch: int) -> np.ndarray:
        return self._random(0, group, epoch).permutation(self._groups[group])

    def _random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([*self._seed, *purpose])


def dataset(
    streams: Mapping[str, Stream], numbers: range, context: tf.distribute.InputContext
) -> tf.data.Dataset:
    """Returns, for each batch number and each of this worker's replicas, a batch of each stream."""
    shards = context.num_replicas_in_sync
    own_shards = np.split(np.arange(shards), context.num_input_pipelines)[context.input_pipeline_id]

    def generate() -> Iterator[dict[str, Batch]]:
        for number in numbers:
            for shard in own_shards:
                yield {name: each.batch(number, shard, shards) for name, each in streams.items()}

    specs = {
        name: Batch(
            tf.TensorSpec([None, None], tf.int32),
            tf.TensorSpec([None], tf.int32),
            tf.TensorSpec([None, stream.examples.features.feature_size]),
            tf.TensorSpec([None, 1]),
        )
        for name, stream in streams.items()
    }
    return tf.data.Dataset.from_generator(generate, output_signature=specs).prefetch(2)
