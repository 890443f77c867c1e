"""SmolVLM with an adapter, as a `Family`."""

from pathlib import Path

from mscap_tf.data.style_text import read_style_text
from mscap_tf.errors import InputError
from mscap_tf.model import AddedStyle, Model
from mscap_tf.support.backend import load_tensorflow
from mscap_tf.vlm.adapter import read_adapter
from mscap_tf.vlm.base import Base
from mscap_tf.vlm.config import TrainConfig
from mscap_tf.vlm.corpus import Corpus, read_corpus
from mscap_tf.vlm.devices import open_runtime

_PACKAGE = Path(__file__).parents[1]
_MIN_SENTENCES = 20
_MAX_WORDS = 30


def load(folder: Path, need_photos: bool = True, runtime: str = "") -> Model:
    from mscap_tf.vlm.model import VisionLanguageModel

    adapter = read_adapter(folder)
    base = Base(adapter.base)
    return VisionLanguageModel(base, adapter, open_runtime(base, adapter, runtime))


def add_style(folder: Path, name: str, corpus: Path, seed: int) -> AddedStyle:
    found = dict.fromkeys(read_style_text(corpus, whole_up_to=_MAX_WORDS))
    sentences = [each for each in found if len(each.split()) <= _MAX_WORDS and len(each) <= 250]
    if len(sentences) < _MIN_SENTENCES:
        raise InputError(
            f"{corpus}: has {len(sentences)} different sentences of up to {_MAX_WORDS} words: "
            f"a style needs {_MIN_SENTENCES}"
        )
    load_tensorflow()
    from mscap_tf.vlm.add_style import add_style

    return add_style(folder, name, sentences, read_corpus(packaged_corpus()).scenes, seed)


def summarize(config: TrainConfig) -> str:
    corpus = _corpus(config)
    counts = {style: sum(map(len, each.values())) for style, each in corpus.patterns.items()}
    return "\n".join(
        [
            f"{len(corpus.scenes):,} scenes of {len({each.kind for each in corpus.scenes})} kinds",
            *(f"{count:,} {style} patterns" for style, count in counts.items()),
            f"{len(corpus.voices):,} voices given in words",
            f"{len(corpus.reverse):,} sentences to turn back into scenes",
            f"{len(corpus.descriptions):,} described photos",
        ]
    )


def train(config: TrainConfig) -> int:
    corpus = _corpus(config)
    photos = Path(config.sources.data_dir).expanduser() / "more_photos"
    missing = [name for name in corpus.descriptions if not (photos / name).is_file()]
    if missing and config.adapter.photo_repeats:
        raise InputError(
            f"{photos}: lacks {len(missing)} of the described photos, such as {missing[0]}. They "
            "are COCO's: give their parent folder as --data_dir, or set --photo_repeats=0"
        )
    load_tensorflow()
    from mscap_tf.vlm.train import train

    train(config, corpus, photos)
    return 0


def packaged_corpus() -> Path:
    """Installed, it is inside the package; in a checkout, beside it."""
    inside = _PACKAGE / "experiments"
    return (inside if inside.is_dir() else _PACKAGE.parent / "experiments") / "voices"


def _corpus(config: TrainConfig) -> Corpus:
    chosen = config.sources.corpus
    return read_corpus(Path(chosen).expanduser() if chosen else packaged_corpus())
