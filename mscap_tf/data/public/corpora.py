"""The two corpora that the public sets make: factual pairs from Flickr8k, or from COCO."""

from collections.abc import Collection

from mscap_tf.data.public import coco, flickr
from mscap_tf.data.public.store import Store
from mscap_tf.data.records import FACTUAL, Corpus, Sentence, Split

STYLES = (FACTUAL, *flickr.STYLE_FILES, *coco.SENTIMENTS)

_OTHER_SCENES = {"other_val": "train2017", "other_test": "val2017"}
_MAX_OTHER_SCENES = 500


def flickr8k_corpus(store: Store, styles: tuple[str, ...]) -> Corpus:
    """Flickr8k's pairs and the styled text, with whatever of COCO is on disk as other scenes."""
    held_out = flickr.load_splits(store, styles)
    train = held_out.pop("train")
    other_scenes, extra_factual = _other_scenes(store)
    barred = {name for split in other_scenes.values() for name in split.photos}
    sentiment = [
        entry.caption()
        for entry in coco.load_senticap(store, styles)
        if entry.split == "train" and entry.photo not in barred
    ]
    return Corpus(
        styles=styles,
        train=Split(train.photos, _in_styles(train, [FACTUAL])),
        style_text=(*_in_styles(train, flickr.STYLE_FILES), *sentiment),
        held_out=held_out | other_scenes,
        extra_factual=tuple(caption for caption in extra_factual if caption.photo_id not in barred),
    )


def coco_corpus(store: Store, styles: tuple[str, ...]) -> Corpus:
    """MSCap's own set-up: COCO's pairs, scored on FlickrStyle's and SentiCap's test photos."""
    held_out = flickr.load_splits(store, styles)
    flickr_text = _in_styles(held_out.pop("train"), flickr.STYLE_FILES)
    senticap = coco.load_senticap(store, styles)
    train, rest = (coco.load_captions(store, part) for part in ("train2017", "val2017"))
    for part, archive in coco.PHOTOS.items():
        store.photos(archive, part, part.replace("2017", "2014"))
    files = coco.photo_files(store)

    # COCO 2017 moved most of SentiCap's test photos into its training set.
    references = [entry.caption() for entry in senticap if entry.split == "test"]
    barred = {caption.photo_id for caption in references}
    if references:
        references += [caption for caption in train + rest if caption.photo_id in barred]
        held_out["senticap_test"] = coco.split_of(references, files)
    return Corpus(
        styles=styles,
        train=coco.split_of((each for each in train if each.photo_id not in barred), files),
        style_text=(*flickr_text, *(each.caption() for each in senticap if each.split == "train")),
        held_out=held_out,
    )


def _other_scenes(store: Store) -> tuple[dict[str, Split], list[Sentence]]:
    """Returns splits of the COCO photos on disk, and every COCO caption. Downloads nothing."""
    splits, every_caption = {}, []
    for name, part in _OTHER_SCENES.items():
        if not store.find(coco.ANNOTATIONS, coco.captions_place(part)):
            continue
        captions = coco.load_captions(store, part)
        every_caption += captions
        paths = sorted((store.root / "coco" / part).glob("*.jpg"))[:_MAX_OTHER_SCENES]
        files = {path.name: path for path in paths}
        if scored := [caption for caption in captions if caption.photo_id in files]:
            splits[name] = coco.split_of(scored, files)
    return splits, every_caption


def _in_styles(split: Split, styles: Collection[str]) -> tuple[Sentence, ...]:
    return tuple(caption for caption in split.captions if caption.style in styles)
