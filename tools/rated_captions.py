"""Usage: python tools/rated_captions.py --data_dir=D --photos=SET [--model_dir=M] > FILE.jsonl

Captions a set of photos as one album, for tools/blind_ratings.py. Paths are under D. The sets:
  validation, test    The splits that docs/model.md describes
  coco                All of coco/val2017
  dogs, children      Flickr8k's first photos of them, by its human captions
  sensitive           Its photos of tears, injury, poverty, ruin or a wheelchair
  sad_notes, notes    Four photos, with each of the contexts in the results folder
  Anything else       A folder under D
It ends by counting, on standard error, the captions that are missing, repeated or not recalled.
"""

import json
import pickle
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from mscap_tf.album import Album
from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.data.records import FACTUAL
from mscap_tf.data.text_files import read_text
from mscap_tf.errors import InputError
from mscap_tf.families import find_model
from mscap_tf.media.frames import encode_media
from mscap_tf.memory.scenes import COMFORT
from mscap_tf.memory.store import SHIPPED, read_memory
from mscap_tf.model import Caption, Controls, check_controls
from mscap_tf.support.progress import progress_bar

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "experiments/results/default"
HASHTAG = re.compile(r"#\w+")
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
        first: How many of its photos to pass over.
        every: Takes only every so many of its photos.
        model_dir: A model folder, or a built-in model.
        style: The styles, separated by commas. By default all, unless there is a voice.
        voice: A voice in words. It may be repeated.
        context: For every photo that has none of its own.
        max_words: The most words in a caption.
        detail: Makes the factual caption a longer description.
        keywords: Prints the keywords in place of captions: a row for each, and one for the list.
        before: The model that styles were added to. It then counts the captions that differ from
            that model's, or from what their style gets when it is asked for alone.
        posts: STYLE=FILE, to count that style's hashtags that the file lacks. It may be repeated.
        readings: A folder that keeps what was seen in each photo, for runs with other styles,
            voices or limits. Use a new one for other networks, scenes or another critic.
    """

    data_dir: str = ""
    photos: str = "validation"
    count: int = 1000
    first: int = 0
    every: int = 1
    model_dir: str = ""
    style: tuple[str, ...] = ()
    voice: tuple[str, ...] = ()
    context: str = ""
    max_words: int | None = None
    detail: bool = False
    keywords: bool = False
    before: str = ""
    posts: tuple[str, ...] = ()
    readings: str = ""


class Row(NamedTuple):
    reading: Any
    controls: Controls
    captions: list[Caption]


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
        }.get(name, files(name))
    if not paths:
        raise InputError(f"{data}: has no .jpg photos of {name!r}")
    return [(each, "") for each in paths]


def read_once(model, path: Path, kept: Path | None):
    if kept and kept.exists():
        return pickle.loads(kept.read_bytes())
    [reading] = encode_media(model, [path])
    if kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(pickle.dumps(reading))
    return reading


def changes(model, before, rows) -> tuple[int, int]:
    """Asks again for each style alone, and of `before`. Returns how many differ, of how many."""
    wanted = [each.style for each in rows[0].captions]
    earlier = [each for each in wanted if each in before.styles or each not in model.styles]
    requests = [
        *((model, [each]) for each in wanted),
        *((before, [each]) for each in earlier),
        (before, earlier),
    ]
    differs = []
    for source, styles in requests:
        album = Album()
        for row in rows if styles else ():
            controls = replace(row.controls, style=(), voice=tuple(styles))
            [captions] = source.generate([row.reading], controls, album)
            differs += [each not in row.captions for each in captions]
    return sum(differs), len(differs)


def counts_by_style(rows, posts: dict[str, str]) -> Iterator[str]:
    for place, style in enumerate(each.style for each in rows[0].captions):
        if style == FACTUAL:
            continue
        texts = [row.captions[place].text for row in rows]
        plain = sum(text in row.reading.descriptions for text, row in zip(texts, rows, strict=True))
        line = f"{style}: {texts.count('')} missing, {plain} only the description"
        if style in posts:
            own, used = (HASHTAG.findall(each) for each in (posts[style], " ".join(texts)))
            line += f", {sum(e not in own for e in used)} of {len(used)} hashtags not the owner's"
        yield line


def main(arguments: Sequence[str]) -> int:
    options = CommandLine(__doc__, Options).parse_flags(arguments)
    data, model = Path(options.data_dir), find_model(options.model_dir).load()
    pairs = photos_and_contexts(data, options.photos)
    pairs = pairs[options.first :: options.every][: options.count]
    scenes, album, encodings = read_memory(SHIPPED).scenes, Album(), {}
    tags = {
        caption: scenes.tags[scene]
        for captions in scenes.captions.values()
        for caption, scene in zip(captions, scenes.line_scenes, strict=True)
    }
    asked = Controls(options.style, voice=options.voice, max_words=options.max_words)
    asked = replace(asked, keywords=True, detail=options.detail)
    check_controls(model, asked)
    before = find_model(options.before).load() if options.before else None
    posts = {n: read_text(Path(file)) for n, _, file in (e.partition("=") for e in options.posts)}
    uses, written, missing, comforted, rows = Counter(), set(), 0, 0, []
    for path, context in progress_bar("Captioning", len(pairs), iterable=pairs):
        name = str(path.relative_to(data if path.is_relative_to(data) else ROOT))
        if path not in encodings:
            kept = Path(options.readings, type(model).__name__, f"{name}.pickle")
            encodings[path] = read_once(model, path, kept if options.readings else None)
        controls = replace(asked, context=context or options.context)
        [captions] = model.generate([encodings[path]], controls, album)
        rows.append(Row(encodings[path], controls, captions))
        words = captions[0].keywords
        listed = [*(Caption("keyword", e) for e in words), Caption("keywords", ", ".join(words))]
        for each in listed if options.keywords else captions:
            row = {"path": name, "style": each.style, "caption": each.text}
            if each.confidence:
                row |= {"confidence": each.confidence, "keywords": each.keywords}
            print(json.dumps(row, ensure_ascii=False), flush=True)
        styled = [each.text for each in captions if each.style in scenes.captions]
        found = [
            next((tags[line] for line in tags if text.endswith(line)), None) for text in styled
        ]
        written.update(name for text, tag in zip(styled, found, strict=True) if text and not tag)
        uses.update(filter(None, styled))
        missing += styled.count("")
        comforted += set(found) == {COMFORT}
    lines = [
        f"{len(pairs)} photos: {len(written)} with a pattern, {comforted} with words of sympathy. "
        f"Captions: {missing} missing, {uses.total() - len(uses)} repeated."
    ] * any(each.style in scenes.captions for each in rows[0].captions)
    lines += counts_by_style(rows, posts)
    if before:
        lines.append("{} of {} captions changed.".format(*changes(model, before, rows)))
    print(*lines, sep="\n", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(runner.run(main))
