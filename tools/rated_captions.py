"""Usage: python tools/rated_captions.py --data_dir=D --split=val|test --output_dir=O --system=S...

Writes the captions that blind raters compare, as O/S.jsonl:
  smolvlm, base             Five styles of 100 photos: a model, and the untuned SmolVLM
  added                     The model's added styles, on 40 of them
  voices                    Ten voices that are not in the corpus, five for each of the 40
  short                     Five styles within eight words, on the 40
  context                   Five styles, given facts that name the subject
"""

import csv
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mscap_tf import Caption
from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.families import find_model
from mscap_tf.media.photos import read_photo
from mscap_tf.model import Controls
from mscap_tf.support.progress import progress_bar
from mscap_tf.vlm.adapter import FACTUAL, GENERAL, read_adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.examples import CachedVision
from mscap_tf.vlm.model import Photo, VisionLanguageModel, photo_seed, prepare
from mscap_tf.vlm.prompts import Prompts
from mscap_tf.vlm.runtime import open_runtime
from mscap_tf.vlm.search import ROOT, Search, Searcher, Tree

SPLITS = {"val": ("everyday/val", "coco/train2017"), "test": ("everyday/test", "coco/val2017")}
VOICES = {
    "val": "a tennis coach,a sheriff,a violinist,a nun,a smuggler,a cave explorer,lonely,guilty,"
    "a prophecy,a safety briefing",
    "test": "a ski instructor,an Egyptian pharaoh,a butcher,a samurai,a bank robber,Santa Claus,"
    "terrified,embarrassed,a ransom note,a sermon",
}
CONTEXTS = Path(__file__).parents[1] / "experiments/results/smolvlm/contexts.tsv"
SHORT_WORDS = 8

_PHOTOS_PER_FOLDER, _FEWER_PER_FOLDER = 50, 20


@dataclass(frozen=True)
class Options:
    """Which captions to write.

    Attributes:
        data_dir: The folder that has everyday/ and coco/.
        split: val or test.
        model_dir: A model of the default family.
        output_dir: Gets a file for each system.
        system: May be repeated.
        runtime: litert for int8, or keras for float.
    """

    data_dir: str = ""
    split: str = "val"
    model_dir: str = "smolvlm"
    output_dir: str = ""
    system: tuple[str, ...] = ("smolvlm", "base")
    runtime: str = "litert"


class Systems:
    """Each public method yields a system's photos with their captions."""

    def __init__(self, options: Options) -> None:
        self._data, self._split = Path(options.data_dir), options.split
        folders = [sorted((self._data / each).glob("*.jpg")) for each in SPLITS[options.split]]
        self._all = [path for each in folders for path in each[:_PHOTOS_PER_FOLDER]]
        self._fewer = [path for each in folders for path in each[:_FEWER_PER_FOLDER]]
        self._adapter = read_adapter(find_model(options.model_dir).folder)
        self._base = Backbone(self._adapter.base)
        self._runtime = open_runtime(self._base, self._adapter, options.runtime)
        self._model = VisionLanguageModel(self._base, self._adapter, self._runtime)
        is_int8 = options.runtime == "litert"
        self._vision = CachedVision(self._base) if is_int8 else self._runtime.see
        self._built_in = self._adapter.built_in

    def smolvlm(self) -> Iterator[tuple[Path, list[Caption]]]:
        return self._each(self._all, lambda _: Controls(self._built_in))

    def added(self) -> Iterator[tuple[Path, list[Caption]]]:
        return self._each(self._fewer, lambda _: Controls(self._adapter.added))

    def voices(self) -> Iterator[tuple[Path, list[Caption]]]:
        voices = tuple(VOICES[self._split].split(","))
        return self._each(self._fewer, lambda number: Controls(voice=voices[number % 2 :: 2]))

    def short(self) -> Iterator[tuple[Path, list[Caption]]]:
        return self._each(self._fewer, lambda _: Controls(self._built_in, max_words=SHORT_WORDS))

    def context(self) -> Iterator[tuple[Path, list[Caption]]]:
        table = csv.DictReader(CONTEXTS.read_text().splitlines(), delimiter="\t")
        rows = [row for row in table if self._data / row["photo"] in self._all]
        paths = [self._data / row["photo"] for row in rows]
        results = self._each(paths, lambda n: Controls(self._built_in, context=rows[n]["context"]))
        named: list[bool] = []
        for row, (path, captions) in zip(rows, results, strict=True):
            named += [row["name"] in each.text for each in captions]
            yield path, captions
        print(f"{sum(named)} of {len(named)} captions have the name, spelled right")

    def base(self) -> Iterator[tuple[Path, list[Caption]]]:
        """Asks for each style in words. The factual caption does best if it must start with "A"."""
        base, prompts = self._base, Prompts(self._base)
        searcher = Searcher(base, prompts.end)
        questions = [
            "Write a very short caption naming the main subject, in under ten words.",
            *(f"Write a very short {s} caption for this photo." for s in self._built_in[1:]),
        ]
        asks = [
            [prompts.describe[0], *base.encode(each), prompts.end, *base.encode("\nAssistant:")]
            for each in questions
        ]
        for path in self._all:
            tree = Tree(base, self._runtime, {GENERAL: self._adapter.s[GENERAL]})
            seen = tree.read(ROOT, (prompts.before_photo, None), (self._photo(path).tokens, None))
            nodes = tree.read_all([(seen, [(ask, None)]) for ask in asks])
            searches = [
                Search(None, _anything, searcher.openings(node, _start(style))[:1])
                for style, node in zip(self._built_in, nodes, strict=True)
            ]
            searcher.run(tree, searches)
            texts = [searcher.text(each.best().tokens) for each in searches]
            yield path, list(map(Caption, self._built_in, texts))

    def _each(
        self, paths: Sequence[Path], controls: Callable[[int], Controls]
    ) -> Iterator[tuple[Path, list[Caption]]]:
        for number, path in enumerate(paths):
            yield path, self._model.generate([self._photo(path)], controls(number))[0]

    def _photo(self, path: Path) -> Photo:
        pixels = prepare([read_photo(path)], self._base.sizes.image_size)
        return Photo(self._vision(pixels), photo_seed(pixels))


def _anything(text: str, is_whole: bool) -> bool:
    return True


def _start(style: str) -> Callable[[str, bool], bool]:
    return (lambda text, _: text == "A") if style == FACTUAL else _anything


def main(arguments: Sequence[str]) -> int:
    options = CommandLine(__doc__, Options).parse_flags(arguments)
    systems, folder = Systems(options), Path(options.output_dir)
    folder.mkdir(parents=True, exist_ok=True)
    for name in options.system:
        rows = [
            {"path": str(path), "style": each.style, "caption": each.text}
            for path, captions in progress_bar(name, None, iterable=getattr(systems, name)())
            for each in captions
        ]
        lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        (folder / f"{name}.jsonl").write_text("".join(lines))
        print(f"{name}: the longest has {max(len(row['caption'].split()) for row in rows)} words")
    return 0


if __name__ == "__main__":
    sys.exit(runner.run(main))
