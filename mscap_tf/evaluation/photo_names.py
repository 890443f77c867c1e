"""Finding the photos that a file names by path, file name, stem or COCO number."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from mscap_tf.data.columns import MEDIA_NAME
from mscap_tf.data.public_sets import coco_photo_id


def photo_key(name: str) -> str:
    """What every way to name one photo has in common."""
    stem = Path(name).stem
    return stem.rpartition("_")[2].lstrip("0") if stem.startswith("COCO_") else stem.lstrip("0")


def match_photos(names: Iterable[str], photos: Iterable[str]) -> dict[str, str]:
    """Returns name -> photo, without the names that fit no photo, or two equally.

    Where file names repeat, a name and a photo must be the nearest to each other by their folders.
    """
    by_key = defaultdict(list)
    for photo in photos:
        by_key[photo_key(photo)].append(photo)
    matches, best_of_photo = {}, defaultdict[str, int](int)
    for name in dict.fromkeys(names):
        fits = {p: _shared_end(name, p) for p in by_key[photo_key(name)] if _may_be(name, p)}
        most = max(fits.values(), default=0)
        if len(best := [photo for photo, fit in fits.items() if fit == most]) == 1:
            matches[name] = best[0], most
            best_of_photo[best[0]] = max(best_of_photo[best[0]], most)
    return {name: photo for name, (photo, fit) in matches.items() if fit == best_of_photo[photo]}


def _may_be(name: str, photo: str) -> bool:
    """Two whole file names must agree: 42.jpg is not COCO's 000000000042.jpg."""
    both_whole = MEDIA_NAME.search(name) and MEDIA_NAME.search(photo)
    return not both_whole or coco_photo_id(Path(name).name) == coco_photo_id(Path(photo).name)


def _shared_end(one: str, other: str) -> int:
    parts = (reversed(os.path.abspath(each).split(os.sep)) for each in (one, other))  # noqa: PTH100, PTH206
    return [*(ours == theirs for ours, theirs in zip(*parts, strict=False)), False].index(False)
