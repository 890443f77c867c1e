"""A user's references, for every photo of a results file or of a folder."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from mscap_tf.data.caption_files import read_entries
from mscap_tf.data.config import DataConfig
from mscap_tf.data.records import FACTUAL, Corpus, Entry, Sentence, Split
from mscap_tf.data.style_text import read_style_text
from mscap_tf.data.text_files import parse_json, read_text
from mscap_tf.errors import InputError
from mscap_tf.evaluation.photo_names import match_photos
from mscap_tf.media.folders import find_media

WHOLE_FILE = "all"
"""The split of every photo that a results file names."""


def reference_ids(file: str, encoding: str = "") -> dict[str, str]:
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


def factual_references(
    path: Path, photos: Collection[str], encoding: str = ""
) -> dict[str, list[str]]:
    """Returns the factual captions of those of `photos` that have any."""
    entries = [
        entry for entry in read_entries(path, encoding) if entry.style == FACTUAL and entry.text
    ]
    matched = match_photos((entry.photo for entry in entries), photos)
    if not matched:
        raise InputError(f"{path}: has no factual caption of any of these photos")
    references = defaultdict(list)
    for entry in entries:
        if entry.photo in matched:
            references[matched[entry.photo]].append(entry.text)
    return dict(references)


def results_corpus(
    results: Sequence[Entry], results_path: Path, data: DataConfig
) -> tuple[Corpus, list[Sentence]]:
    """Holds out the photos of `results`, and returns those rows under the references' names.

    The other photos' references are the training text, unless they are marked as held out.
    """
    path = Path(data.captions).expanduser()
    entries = [entry for entry in read_entries(path, data.encoding) if entry.text]
    ids = _photo_ids(entries)
    matched = match_photos((row.photo for row in results), ids)
    if unknown := [row.photo for row in results if row.photo not in matched]:
        raise InputError(f"{results_path}: {unknown[0]!r} does not name one photo of {path}")
    captions = [row.caption(ids[matched[row.photo]]) for row in results]
    scored = set(matched.values())

    added = [
        Sentence(s, name)
        for name, file in data.style_files()
        for s in read_style_text(file, data.encoding)
    ]
    available = [*(entry.style for entry in entries), *(c.style for c in (*added, *captions))]
    styles = tuple(dict.fromkeys([FACTUAL, *(data.styles or available)]))
    if absent := [style for style in styles[1:] if style not in available]:
        raise InputError(f"unknown style {absent[0]!r}: {path} has no caption in it")
    entries = [entry for entry in entries if entry.style in styles]
    others = [e.caption() for e in entries if e.photo not in scored and e.split in (None, "train")]
    files = _find_files(scored, data.images, path.parent)
    split = Split(
        {photo: files.get(name) for name, photo in ids.items() if name in scored},
        tuple(entry.caption(ids[entry.photo]) for entry in entries if entry.photo in scored),
    )
    train = Split({}, tuple(each for each in others if each.style == FACTUAL))
    styled = tuple(each for each in (*others, *added) if each.style in styles[1:])
    return Corpus(styles, train, styled, {WHOLE_FILE: split}), captions


def _photo_ids(entries: Iterable[Entry]) -> dict[str, str]:
    """A photo's id is its file name, or the name given for it if two photos share a file name."""
    names = {entry.photo: entry.file_name for entry in entries}
    uses = Counter(names.values())
    return {given: name if uses[name] == 1 else given for given, name in names.items()}


def _find_files(names: Collection[str], images: str, default: Path) -> Mapping[str, Path]:
    if not (folder := Path(images or default).expanduser()).is_dir():
        raise InputError(f"{folder}: there is no such folder of photos")
    files = (str(path) for path in find_media(folder) if isinstance(path, Path))
    return {name: Path(file) for name, file in match_photos(names, files).items()}
