"""The features of a corpus's photos: from features files where they have them, else encoded."""

import logging
from collections.abc import Mapping
from pathlib import Path

from mscap_tf.support.errors import InputError
from mscap_tf.vision.cache import cached_features
from mscap_tf.vision.features import FeatureTable
from mscap_tf.vision.features_files import read_features_files
from mscap_tf.workflows.config import PhotoConfig

_log = logging.getLogger(__name__)
_NAMED_AT_MOST = 20


def photo_features(
    photos: Mapping[str, Path | None], config: PhotoConfig
) -> tuple[FeatureTable, list[str]]:
    """Returns the features, and a message for each photo that has none, which is also logged."""
    if config.features:
        table = read_features_files([Path(file).expanduser() for file in config.features])
        files = ", ".join(config.features)
        problems = [f"{photo}: is not in {files}" for photo in photos if photo not in table]
    else:
        present = {photo: path for photo, path in photos.items() if path}
        problems = [f"{photo}: no such photo was found" for photo in photos if photo not in present]
        if not present:
            raise InputError(f"none of the {len(photos):,} photos is there. {problems[0]}")
        table, errors = cached_features(config.encoder, present)
        problems += map(str, errors)
    if len(problems) == len(photos):
        raise InputError(f"none of the {len(photos):,} photos can be used. {problems[0]}")
    for problem in problems[:_NAMED_AT_MOST]:
        _log.warning("%s", problem)
    if len(problems) > _NAMED_AT_MOST:
        _log.warning("%d more photos cannot be used", len(problems) - _NAMED_AT_MOST)
    return table, problems
