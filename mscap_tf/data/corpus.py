"""From a data config to the corpus that it describes."""

import logging
from dataclasses import replace
from pathlib import Path

from mscap_tf.data import demo
from mscap_tf.data.config import DataConfig
from mscap_tf.data.own import own_corpus
from mscap_tf.data.public import corpora
from mscap_tf.data.public.store import Store
from mscap_tf.data.records import FACTUAL, Corpus, Sentence, Split
from mscap_tf.data.style_text import read_style_text
from mscap_tf.errors import InputError
from mscap_tf.support.files import cache_dir

_log = logging.getLogger(__name__)

_NOTICES = {
    "flickr8k": "Flickr8k, FlickrStyle and SentiCap are about 1.1 GB. They publish no licence: use "
    "them for research only. On two cores, an experiment then takes up to about two hours.",
    "coco": "COCO, Flickr8k, FlickrStyle and SentiCap are about 21 GB. COCO's captions are CC BY "
    "4.0, and its photos keep their owners' terms. The others publish no licence: use them for "
    "research only. Without a GPU, training takes days.",
}


def load_corpus(config: DataConfig, need_photos: bool = True) -> Corpus:
    """Reads the data and splits it. Without `need_photos`, no photos are downloaded."""
    added = [
        Sentence(sentence, style)
        for style, path in config.style_files()
        for sentence in read_style_text(path)
    ]
    corpus = None
    if config.captions:
        captions = Path(config.captions).expanduser()
        corpus = own_corpus(captions, Path(config.images or captions.parent).expanduser())
    built_in = corpus.styles if corpus else corpora.STYLES
    available = tuple(dict.fromkeys([*built_in, *(caption.style for caption in added)]))
    if unknown := [style for style in config.styles if style not in available]:
        raise InputError(f"unknown style {unknown[0]!r}: this data has {', '.join(available)}")
    styles = tuple(s for s in available if s == FACTUAL or s in (config.styles or available))
    corpus = corpus or _built_in(config, tuple(s for s in styles if s in built_in), need_photos)
    return replace(
        corpus,
        styles=styles,
        style_text=tuple(each for each in (*corpus.style_text, *added) if each.style in styles),
        held_out={
            name: Split(
                split.photos, tuple(each for each in split.captions if each.style in styles)
            )
            for name, split in corpus.held_out.items()
        },
    )


def _built_in(config: DataConfig, styles: tuple[str, ...], need_photos: bool) -> Corpus:
    if config.dataset == "demo":
        return demo.demo_corpus(styles)
    root = Path(config.data_dir or cache_dir() / "data").expanduser()
    # A mistyped path must not start a download of gigabytes.
    if config.data_dir and not root.is_dir():
        raise InputError(
            f"{root}: there is no such data folder. Create it to download the data there."
        )
    if config.download and not (root / config.dataset).is_dir():
        _log.info("The data will be downloaded into %s, once. %s", root, _NOTICES[config.dataset])
    load = corpora.coco_corpus if config.dataset == "coco" else corpora.flickr8k_corpus
    return load(Store(root, config.download, need_photos), styles)
