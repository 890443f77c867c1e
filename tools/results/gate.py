"""Where MSCap's gate is high and low, as it reads held-out human captions with their photos.

For one model, in tools/: python -m results.gate MODEL_DIR DATA_DIR [FEATURES...]
"""

import itertools
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

import keras
import numpy as np

from mscap_tf.data.config import DataConfig
from mscap_tf.data.corpus import load_corpus
from mscap_tf.data.records import FACTUAL, Corpus, Sentence
from mscap_tf.data.tokenizer import tokenize
from mscap_tf.evaluation.captions import references_by_photo
from mscap_tf.evaluation.chair import named_objects
from mscap_tf.model import Caption
from mscap_tf.papers.constraints import FUNCTION_WORDS
from mscap_tf.papers.model import LSTMModel, load_model
from mscap_tf.papers.mscap.generator import Generator
from mscap_tf.papers.vocabulary import Vocabulary
from results.experiments import GATE, RESULTS
from results.markdown import caption_texts, sample_photos

Encodings = Mapping[str, np.ndarray]

_KINDS = ("all words", "style words", "objects in the photo", "function words")
_STYLE_RATIO, _MIN_COUNT = 3, 5
_EXAMPLE_PHOTOS = 3


def measure(folders: Mapping[str, Path], data_dir: str, features: Sequence[str]) -> None:
    """Writes each model's means, and the last one's gates on some of its own captions."""
    corpus, means = load_corpus(DataConfig("flickr8k", data_dir), False), {}
    for name, folder in folders.items():
        model = load_model(folder)
        encodings = model.features(corpus.held_out["test"].photos, features)
        means[name] = _mean_gates(model, corpus, encodings)
    texts = caption_texts(RESULTS / name)
    examples = {
        photo: {
            style: model.word_gates(encodings[photo], Caption(style, texts[photo, style]))
            for style in model.styles
        }
        for photo in sample_photos(texts, _EXAMPLE_PHOTOS)
    }
    GATE.mkdir(exist_ok=True)
    (GATE / "gates.json").write_text(json.dumps({"means": means, "examples": examples}) + "\n")


def _mean_gates(
    model: LSTMModel, corpus: Corpus, encodings: Encodings
) -> dict[str, dict[str, float]]:
    """Returns, for each style that has human captions, the mean gate of each kind of word."""
    held_out, means = corpus.held_out["test"], {}
    objects = {
        photo: set().union(*map(named_objects, texts))
        for photo, texts in references_by_photo(held_out, FACTUAL).items()
    }
    for style in model.styles[1:]:
        if not (captions := [each for each in held_out.captions if each.style == style]):
            continue
        own_words, gates = _style_words(corpus, style), defaultdict(list)
        for photo, word, gate in _read(model, captions, encodings):
            is_object = named_objects(word) & objects[photo]
            kinds = (True, word in own_words, is_object, word in FUNCTION_WORDS)
            for kind in itertools.compress(_KINDS, kinds):
                gates[kind].append(gate)
        means[style] = {kind: fmean(gates[kind]) for kind in _KINDS}
    return means


def _read(
    model: LSTMModel, captions: Sequence[Sentence], encodings: Encodings
) -> Iterator[tuple[str, str, float]]:
    """Yields each word with its photo, and the gate at the step that predicts it."""
    assert isinstance(model.network, Generator)
    sentences = tokenize([each.text for each in captions])
    vocabulary = Vocabulary(model.manifest.words)
    words = keras.utils.pad_sequences(list(map(vocabulary.encode, sentences)), padding="post")
    features = np.stack([encodings[each.photo_id] for each in captions])
    styles = np.array([model.styles.index(each.style) for each in captions])
    gates = model.network.gates(features, styles, words)
    for place, row, gate in zip(*np.nonzero(words.T), gates.tolist(), strict=True):
        yield captions[row].photo_id, sentences[row][place], gate


def _style_words(corpus: Corpus, style: str) -> set[str]:
    """Those that its training sentences have three times as often as factual ones do."""
    texts = (
        [each.text for each in corpus.style_text if each.style == style],
        [each.text for each in corpus.train.captions],
    )
    own, factual = (Counter(w for words in tokenize(each) for w in set(words)) for each in texts)
    scale = _STYLE_RATIO * len(texts[0]) / len(texts[1])
    return {word for word, count in own.items() if count >= max(_MIN_COUNT, scale * factual[word])}


def main(folder: str, data_dir: str, *features: str) -> None:
    corpus, model = load_corpus(DataConfig("flickr8k", data_dir), False), load_model(Path(folder))
    encodings = model.features(corpus.held_out["test"].photos, features)
    for style, means in _mean_gates(model, corpus, encodings).items():
        print(f"{style}:", ", ".join(f"{kind} {mean:.2f}" for kind, mean in means.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
