"""The captions to score, from a model or from any tool's file, lined up with their photos."""

import itertools
import json
import logging
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mscap_tf.album import Album
from mscap_tf.data.caption_files import read_entries
from mscap_tf.data.columns import MEDIA_NAME
from mscap_tf.data.public_sets import coco_photo_id
from mscap_tf.data.records import FACTUAL, Corpus, Entry, Sentence, Split
from mscap_tf.data.text_files import parse_json, read_text
from mscap_tf.errors import InputError
from mscap_tf.media.frames import encode_media
from mscap_tf.model import (
    Controls,
    Encoding,
    FeatureModel,
    Model,
)
from mscap_tf.support.files import write_text
from mscap_tf.support.progress import progress_bar

_log = logging.getLogger(__name__)

_PHOTOS_PER_BATCH = 64


@dataclass(frozen=True)
class ModelSource:
    """A model that is to caption the photos.

    Attributes:
        name: What messages call it.
        load: Loads it, which is slow, so it waits until the other input has been checked.
        controls: How it writes, in every style that it has.
        features: Files whose features stand in for the photos.
    """

    name: str
    load: Callable[[], Model]
    controls: Controls
    features: tuple[str, ...] = ()

    def captions(self, photos: Mapping[str, Path | None], styles: Sequence[str]) -> list[Sentence]:
        """Returns a caption of each usable photo in each style, style by style."""
        model, controls = self.load(), replace(self.controls, style=tuple(styles))
        encoded, captions, album = self._encodings(model, photos), [], Album()
        # A model that reads pixels takes seconds a photo, so its bar moves with each.
        size = _PHOTOS_PER_BATCH if isinstance(model, FeatureModel) else 1
        with progress_bar("Captioning", len(photos), unit="photo") as bar:
            while batch := dict(itertools.islice(encoded, size)):
                written = model.generate([*batch.values()], controls, album)
                for photo, own in zip(batch, written, strict=True):
                    captions += [Sentence(each.text, each.style, photo) for each in own]
                bar.update(len(batch))
        return sorted(captions, key=lambda caption: styles.index(caption.style))

    def _encodings(
        self, model: Model, photos: Mapping[str, Path | None]
    ) -> Iterator[tuple[str, Encoding]]:
        if isinstance(model, FeatureModel):
            yield from model.features(photos, self.features).items()
            return
        if self.features:
            raise InputError("this model reads photos, not features: leave out --features")
        paths = (path or photo for photo, path in photos.items())
        for photo, encoding in zip(photos, encode_media(model, paths), strict=True):
            if isinstance(encoding, InputError):
                _log.warning("%s", encoding)
            else:
                yield photo, encoding


@dataclass(frozen=True)
class FileSource:
    """Any tool's file of captions.

    Attributes:
        path: The file.
        style: The style of its captions, if it names none.
        ids: File names, by the ids that it may give in their place.
        encoding: The file's, if it is not Unicode.
    """

    path: Path
    style: str = FACTUAL
    ids: Mapping[str, str] = field(default_factory=dict)
    encoding: str = ""

    @property
    def name(self) -> str:
        return str(self.path)

    def rows(self) -> list[Entry]:
        rows = read_entries(self.path, self.encoding)
        if all(row.style == FACTUAL for row in rows):
            rows = [replace(row, style=self.style) for row in rows]
        return [replace(row, photo=self.ids.get(row.photo, row.photo)) for row in rows]

    def captions(self, photos: Collection[str]) -> list[Sentence]:
        """A row may name one of `photos` by its path, its name, its stem or its COCO number."""
        known = {photo_key(photo): photo for photo in photos}
        return [
            row.caption(row.photo if row.photo in photos else known.get(photo_key(row.file_name)))
            for row in self.rows()
        ]


def write_captions(path: Path, captions: Iterable[Sentence], photo_field: str = "id") -> None:
    rows = ({photo_field: c.photo_id, "style": c.style, "caption": c.text} for c in captions)
    write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def reference_ids(file: str, encoding: str) -> dict[str, str]:
    """Returns file names by the ids that a file in COCO's or Karpathy's layout gives them."""
    path = Path(file).expanduser()
    if path.suffix.lower() != ".json":
        return {}
    ids = {}
    for _, document in parse_json(read_text(path, encoding), path):
        images = document.get("images") if isinstance(document, dict) else None
        for image in images if isinstance(images, list) else ():
            match image:
                case (
                    {"id": number, "file_name": str(name)}
                    | {"cocoid": number, "filename": str(name)}
                    | {"imgid": number, "filename": str(name)}
                ):
                    ids[str(number)] = name.replace("\\", "/")
    return ids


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


def held_out_split(corpus: Corpus, name: str) -> Split:
    if name not in corpus.held_out:
        raise InputError(f"unknown split {name!r}: this data has {', '.join(corpus.held_out)}")
    return corpus.held_out[name]


def captions_by_style(
    captions: Sequence[Sentence], corpus: Corpus, split: str
) -> dict[str, dict[str, str]]:
    """Returns style -> photo id -> text, in the corpus's order whatever the captions' order."""
    photos = held_out_split(corpus, split).photos
    if not captions:
        raise InputError("there are no captions to score")
    found: dict[str, dict[str, str]] = {style: {} for style in corpus.styles}
    for caption in captions:
        photo_id = caption.photo_id
        if caption.style not in found:
            raise InputError(
                f"unknown style {caption.style!r} for photo {photo_id!r}: "
                f"this data has {', '.join(corpus.styles)}"
            )
        if photo_id is None or photo_id not in photos:
            raise InputError(
                f"photo {photo_id!r} is not in the {split} split{_hint(photo_id, corpus, split)}"
            )
        if photo_id in found[caption.style]:
            raise InputError(f"photo {photo_id!r} has two {caption.style} captions: keep one")
        found[caption.style][photo_id] = caption.text
    return {
        style: {photo_id: texts[photo_id] for photo_id in photos if photo_id in texts}
        for style, texts in found.items()
        if texts
    }


def _hint(photo_id: str | None, corpus: Corpus, split: str) -> str:
    for name, other in {"train": corpus.train, **corpus.held_out}.items():
        if photo_id in other.photos:
            return f": it is in the {name} split"
    example = next(iter(corpus.held_out[split].photos), None)
    return f", whose ids look like {example!r}" if example else ", which is empty"


def references_by_photo(split: Split, style: str) -> dict[str, list[str]]:
    """Returns the human captions in one style, for the photos that have any."""
    references: dict[str, list[str]] = {}
    for caption in split.captions:
        if caption.style == style and caption.photo_id in split.photos:
            references.setdefault(str(caption.photo_id), []).append(caption.text)
    return references
