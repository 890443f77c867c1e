"""From a data config to the corpus that it describes."""

from pathlib import Path

from mscap_tf.data import demo
from mscap_tf.data.config import DataConfig
from mscap_tf.data.public import corpora
from mscap_tf.data.public.store import Store
from mscap_tf.data.records import FACTUAL, Corpus
from mscap_tf.support.files import cache_dir


def load_corpus(config: DataConfig) -> Corpus:
    """Reads the data and splits it."""
    styles = tuple(s for s in corpora.STYLES if s == FACTUAL or s in (config.styles or (s,)))
    if config.dataset == "demo":
        return demo.demo_corpus(styles)
    store = Store(Path(config.data_dir or cache_dir() / "data").expanduser(), config.download)
    load = corpora.coco_corpus if config.dataset == "coco" else corpora.flickr8k_corpus
    return load(store, styles)
