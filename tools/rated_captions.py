"""Usage: python tools/rated_captions.py --data_dir=D --photos=SET [--model_dir=M] > FILE.jsonl

Captions a set of photos as one album, for tools/blind_ratings.py. Paths are under D. The sets:
  validation, test    The splits that docs/model.md describes
  coco                All of coco/val2017
  dogs, children      Flickr8k's first photos of them, by its human captions
  sensitive           Its photos of tears, injury, poverty, ruin or a wheelchair
  sad_notes, notes    Four photos, with each of the contexts in the results folder
It ends by counting, on standard error, the styled captions that were not recalled from the memory.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mscap_tf.album import Album
from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.families import find_model
from mscap_tf.media.frames import encode_media
from mscap_tf.memory.scenes import COMFORT
from mscap_tf.memory.store import SHIPPED, read_memory
from mscap_tf.model import Controls
from mscap_tf.support.progress import progress_bar

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "experiments/results/default"
FLICKR_WORDS = {
    "dogs": "dogs?",
    "children": "boys?|girls?|child|children|kids?",
    "sensitive": "wheelchair|hospital|grave|graveyard|cemetery|crying|cries|homeless|bandaged?"
    "|injured|stretcher|funeral|flooded|rubble|wrecked|crutches",
}


@dataclass(frozen=True)
class Options:
    """Which captions to write.

    Attributes:
        data_dir: The folder that has everyday/, coco/, web/ and flickr8k/.
        photos: The set.
        count: The most photos to take from it.
        model_dir: A model folder, or a built-in model.
    """

    data_dir: str = ""
    photos: str = "validation"
    count: int = 1000
    model_dir: str = ""


def photos_and_contexts(data: Path, name: str) -> list[tuple[Path, str]]:
    def files(folder: str) -> list[Path]:
        return sorted((data / folder).glob("*.jpg"))

    if name.endswith("notes"):
        photos = {each.stem: each for each in (ROOT / "tests/pictures").glob("*.jpg")}
        photos["castle"] = data / "everyday/val/castle.jpg"
        rows = (line.split("\t") for line in (RESULTS / f"{name}.tsv").read_text().splitlines())
        return [(photos[photo], context) for photo, context in rows]
    if name in FLICKR_WORDS:
        lines = (data / "flickr8k/Flickr8k.token.txt").read_text().splitlines()
        pattern = re.compile(rf"\t.*\b({FLICKR_WORDS[name]})\b", re.IGNORECASE)
        votes = Counter(line.partition("#")[0] for line in lines if pattern.search(line))
        paths = [each for each in files("flickr8k/Flicker8k_Dataset") if votes[each.name] >= 2]
    else:
        paths = {
            "validation": [*files("everyday/val"), *files("coco/train2017"), *files("web/val")],
            "test": [*files("everyday/test"), *files("coco/val2017")[50:100], *files("web/test")],
            "coco": files("coco/val2017"),
        }[name]
    return [(each, "") for each in paths]


def main(arguments: Sequence[str]) -> int:
    options = CommandLine(__doc__, Options).parse_flags(arguments)
    data, model = Path(options.data_dir), find_model(options.model_dir).load()
    pairs = photos_and_contexts(data, options.photos)[: options.count]
    scenes, album, encodings = read_memory(SHIPPED).scenes, Album(), {}
    tags = {
        caption: scenes.tags[scene]
        for captions in scenes.captions.values()
        for caption, scene in zip(captions, scenes.line_scenes, strict=True)
    }
    uses, written, missing, comforted = Counter(), set(), 0, 0
    for path, context in progress_bar("Captioning", len(pairs), iterable=pairs):
        if path not in encodings:
            [encodings[path]] = encode_media(model, [path])
        [captions] = model.generate(
            [encodings[path]], Controls(context=context, keywords=True), album
        )
        name = str(path.relative_to(data if path.is_relative_to(data) else ROOT))
        for each in captions:
            row = {"path": name, "style": each.style, "caption": each.text}
            if each.confidence:
                row |= {"confidence": each.confidence, "keywords": each.keywords}
            print(json.dumps(row, ensure_ascii=False), flush=True)
        styled = [each.text for each in captions[1:]]
        found = [
            next((tags[line] for line in tags if text.endswith(line)), None) for text in styled
        ]
        written.update(name for text, tag in zip(styled, found, strict=True) if text and not tag)
        uses.update(filter(None, styled))
        missing += styled.count("")
        comforted += set(found) == {COMFORT}
    print(
        f"{len(pairs)} photos: {len(written)} with a pattern, {comforted} with words of sympathy. "
        f"Captions: {missing} missing, {uses.total() - len(uses)} repeated.",
        file=sys.stderr,
    )
    return 0


if __name__ == "__main__":
    sys.exit(runner.run(main))
