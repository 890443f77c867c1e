"""Estimates of photos that are known only by their captions, from the encoder's text tower."""

import logging
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from mscap_tf.data.records import Sentence
from mscap_tf.papers.features.extraction import cached_text_features
from mscap_tf.papers.features.table import FeatureTable

_log = logging.getLogger(__name__)

_PHOTOS_FOR_CALIBRATION = 400


def estimate_scenes(
    unseen: Iterable[Sentence], paired: Iterable[Sentence], features: FeatureTable, encoder: str
) -> dict[str, np.ndarray]:
    """Returns features for the photos of `unseen`, or none if the encoder cannot embed text.

    Text and photos lie apart in the encoder's space. A shift and one factor, fitted on some of the
    `paired` photos, carry the one to the other.
    """
    scenes = _descriptions(unseen)
    known = [each for each in _descriptions(paired).items() if each[0] in features]
    known = known[:_PHOTOS_FOR_CALIBRATION]
    if not scenes:
        return {}
    embedded = cached_text_features(encoder, [*(text for _, text in known), *scenes.values()])
    if embedded is None:
        _log.warning("%s cannot embed text, so captions of other scenes will teach little", encoder)
        return {}
    embedded /= np.linalg.norm(embedded, axis=1, keepdims=True)
    texts, others = np.split(embedded - embedded[: len(known)].mean(axis=0), [len(known)])
    photos = features.of([photo for photo, _ in known])
    factor = np.sum(texts * photos) / max(np.sum(texts * texts), 1e-9)
    return dict(zip(scenes, photos.mean(axis=0) + factor * others, strict=True))


def _descriptions(captions: Iterable[Sentence]) -> dict[str, str]:
    """Joins each photo's captions: together they come nearer to it, at the cost of one."""
    texts = defaultdict(list)
    for caption in captions:
        if caption.photo_id:
            texts[caption.photo_id].append(caption.text)
    return {photo: " ".join(own) for photo, own in texts.items()}
