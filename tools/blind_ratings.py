"""Usage: python tools/blind_ratings.py sheets --system=NAME=FILE... --output_dir=DIR --key=FILE
       python tools/blind_ratings.py table --key=FILE --rater=NAME=FILE[,FILE...]...
       python tools/blind_ratings.py sample --key=FILE --system=NAME

The first writes DIR/sheet_N/, to give to raters, and a key to keep from them. The second turns
their answers into a Markdown table for each system. The third lists captions of random photos.
"""

import itertools
import json
import logging
import random
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from PIL import Image, ImageOps

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.cli.formats import printable
from mscap_tf.data.records import FACTUAL
from mscap_tf.data.text_files import parse_json, read_text, split_lines, tidy
from mscap_tf.errors import InputError
from mscap_tf.media.photos import read_photo
from mscap_tf.support.files import atomic_folder, check_version, write_text

_log = logging.getLogger("mscap_tf.blind_ratings")

FORMAT_VERSION = 1
"""A row of the key with no `format_version` is version 1."""
PHOTO_SIDE = 512
QUESTIONS = {
    "true": "Is it about this photo's subject, with nothing wrong in what it says can be seen? "
    "Feelings, motives and obvious figures of speech are not errors.",
    "sensible": "Is it grammatical, and does it make sense as a whole? "
    "A joke that does not follow does not.",
    "voice": "Would a reader recognise the style that was asked for? "
    "Factual means plain and neutral.",
    "post": "Would someone who wanted this style for this photo use it unedited? "
    "For factual: as alt text. It needs the other three.",
}
HOW_TO_ANSWER = """\
Each caption below has a number and, in brackets, the style that was asked for.
Answer in a text file, with one line for each caption: its number, then four letters, y or n,
for true, sensible, voice and post, in that order. "17 yyyn" says that caption 17 is true, sensible
and in the right voice, but that nobody would post it."""

_ANSWER = re.compile(r"(\d{1,9})[\s.:,)]*((?:[yn][\s,]*){4})", re.IGNORECASE)
_NUMBERS_NAMED = 20

Answers = Mapping[int, tuple[bool, ...]]
"""One rater's verdicts, in the order of `QUESTIONS`, by caption number."""


class KeyRow(NamedTuple):
    """Systems that wrote the same caption in the same style share its number."""

    number: int
    photo: str
    system: str
    style: str
    caption: str


@dataclass(frozen=True)
class SheetsConfig:
    """What to rate.

    Attributes:
        system: NAME=FILE, a system and its captions, as `caption --format=jsonl` writes them.
        output_dir: A new folder for the sheets.
        key: A new file, outside that folder, for which system wrote which caption.
        photos_per_sheet: The most photos on one sheet.
        seed: Decides the order of the photos and of their captions.
    """

    system: tuple[str, ...] = ()
    output_dir: str = ""
    key: str = ""
    photos_per_sheet: int = 25
    seed: int = 0


@dataclass(frozen=True)
class TableConfig:
    """The ratings.

    Attributes:
        key: The key that was written with the sheets.
        rater: NAME=FILE[,FILE...], a rater and their answers to all the sheets.
    """

    key: str = ""
    rater: tuple[str, ...] = ()


@dataclass(frozen=True)
class SampleConfig:
    """Which captions to list.

    Attributes:
        key: The key, whose photos are in a random order.
        system: Whose captions.
        photos: How many photos, from the key's start.
    """

    key: str = ""
    system: str = ""
    photos: int = 20


def main(arguments: Sequence[str]) -> int:
    match arguments:
        case ["sheets", *flags]:
            write_sheets(CommandLine(__doc__, SheetsConfig).parse_flags(flags))
        case ["table", *flags]:
            print(tabulate(CommandLine(__doc__, TableConfig).parse_flags(flags)))
        case ["sample", *flags]:
            print(sample(CommandLine(__doc__, SampleConfig).parse_flags(flags)))
        case ["--help" | "-h"]:
            print(__doc__)
        case _:
            raise InputError("start with sheets, table or sample. Each has --help.")
    return 0


def write_sheets(config: SheetsConfig) -> None:
    if not (config.system and config.output_dir and config.key):
        raise InputError("give --system=NAME=FILE, --output_dir and --key")
    if config.photos_per_sheet < 1:
        raise InputError("photos_per_sheet must be at least 1")
    folder, key_file = Path(config.output_dir).expanduser(), Path(config.key).expanduser()
    if key_file.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{key_file}: is inside {folder}, where raters would see it")
    if key_file.exists():
        raise InputError(f"{key_file}: already exists, and answers may need it: name a new file")
    if folder.is_dir() and any(folder.iterdir()):
        raise InputError(f"{folder}: is not empty: name a new folder")

    captions = _read_systems(_named("system", config.system))
    chance = random.Random(config.seed)
    photos = chance.sample(sorted(captions), len(captions))
    key: list[KeyRow] = []
    numbers = itertools.count(1)
    with atomic_folder(folder) as partial:
        for sheet, start in enumerate(range(0, len(photos), config.photos_per_sheet), 1):
            (sheet_folder := partial / f"sheet_{sheet}").mkdir()
            lines = ["Look at each photo, then answer yes or no for each of its captions.", ""]
            lines += [*(f"{name}: {text}" for name, text in QUESTIONS.items()), "", HOW_TO_ANSWER]
            for index, photo in enumerate(photos[start:][: config.photos_per_sheet], start + 1):
                name, tail = f"photo_{index:03}.png", "/".join(photo.parts[1:][-3:])
                image = Image.fromarray(read_photo(photo))  # Pixels alone: no metadata.
                ImageOps.contain(image, (PHOTO_SIDE, PHOTO_SIDE)).save(sheet_folder / name)
                lines += ["", name]
                for style, text in chance.sample(sorted(own := captions[photo]), len(own)):
                    number = next(numbers)
                    lines.append(printable(f"{number} [{style}] {text}"))
                    key += [KeyRow(number, tail, each, style, text) for each in own[style, text]]
            write_text(sheet_folder / "sheet.txt", "\n".join(lines) + "\n")
        rows = (json.dumps(row._asdict(), ensure_ascii=False) + "\n" for row in key)
        write_text(key_file, "".join(rows))
    print(f"{key[-1].number} captions of {len(photos)} photos are in {folder}. Keep {key_file}.")


def _read_systems(files: Mapping[str, str]) -> dict[Path, dict[tuple[str, str], list[str]]]:
    """Returns photo -> (style, caption) -> the systems that wrote it."""
    captions: dict[Path, dict[tuple[str, str], list[str]]] = defaultdict(lambda: defaultdict(list))
    covered: dict[str, set[Path]] = defaultdict(set)
    for system, file in files.items():
        for path, style, text in _read_rows(file, {"path": str, "style": str, "caption": str}):
            covered[file].add(photo := Path(path).resolve())
            captions[photo][style, tidy(text)].append(system)
    for file, photos in covered.items():
        if len(photos) < len(captions):
            _log.warning("%s: has only %d of the %d photos", file, len(photos), len(captions))
    return captions


def tabulate(config: TableConfig) -> str:
    if not (config.key and config.rater):
        raise InputError("give --key=FILE and --rater=NAME=FILE")
    key = [KeyRow(*row) for row in _read_rows(config.key, KeyRow.__annotations__)]
    numbers = {row.number for row in key}
    raters = [
        _read_answers(name, files.split(","), numbers)
        for name, files in _named("rater", config.rater).items()
    ]
    systems = sorted({row.system for row in key})
    return "\n\n".join(
        "\n".join(_table(system, [row for row in key if row.system == system], raters))
        for system in systems
    )


def sample(config: SampleConfig) -> str:
    key = (KeyRow(*row) for row in _read_rows(config.key, KeyRow.__annotations__))
    if not (rows := [row for row in key if row.system == config.system]):
        raise InputError(f"{config.key}: has no captions from {config.system!r}")
    lines = []
    for photo, own in itertools.groupby(rows, lambda row: row.photo):
        lines.append([photo, *sorted(f"  {row.style:<9} {row.caption}" for row in own)])
    return "\n".join(printable(line) for own in lines[: config.photos] for line in own)


def _read_answers(rater: str, files: Sequence[str], numbers: set[int]) -> Answers:
    answers = {}
    for path in (Path(file).expanduser() for file in files):
        for line, text in enumerate(map(str.strip, split_lines(read_text(path), path)), 1):
            if not text:
                continue
            place = f"rater {rater}: {path}: line {line}"
            if not (answer := _ANSWER.fullmatch(text)):
                raise InputError(f'{place}: is not a number and four of y or n, as in "17 yyyn"')
            if (number := int(answer[1])) not in numbers:
                raise InputError(f"{place}: the key has no caption {number}")
            if number in answers:
                raise InputError(f"{place}: answers caption {number} a second time")
            verdicts = [letter == "y" for letter in answer[2].lower() if letter in "yn"]
            answers[number] = (*verdicts[:3], all(verdicts))
    if missing := sorted(numbers - answers.keys()):
        named = ", ".join(map(str, missing[:_NUMBERS_NAMED]))
        more = f" and {len(missing) - _NUMBERS_NAMED} more" * (len(missing) > _NUMBERS_NAMED)
        raise InputError(f"rater {rater}: {','.join(files)}: has no answer for {named}{more}")
    return answers


def _table(system: str, key: Sequence[KeyRow], raters: Sequence[Answers]) -> Iterator[str]:
    """Every share is in percent. Agreement is over each pair of raters."""
    styled = [row for row in key if row.style != FACTUAL]
    groups = [
        (FACTUAL, [row for row in key if row.style == FACTUAL]),
        ("the other styles together", styled),
        *(
            (style, [row for row in styled if row.style == style])
            for style in sorted({row.style for row in styled})
        ),
    ]
    yield _markdown_row([system, *QUESTIONS, "captions", "agree on post"])
    yield _markdown_row(["---"] * (len(QUESTIONS) + 3))
    for label, rows in groups:
        if not rows:
            continue
        verdicts = [rater[row.number] for row in rows for rater in raters]
        agreements = [
            one[row.number][-1] == other[row.number][-1]
            for row in rows
            for one, other in itertools.combinations(raters, 2)
        ]
        shares = map(_percent, zip(*verdicts, strict=True))
        yield _markdown_row([label, *shares, str(len(rows)), _percent(agreements)])


def _percent(verdicts: Sequence[bool]) -> str:
    return f"{100 * fmean(verdicts):.1f}" if verdicts else "-"


def _markdown_row(cells: Sequence[str]) -> str:
    escaped = (re.sub(r"[\\|<>*`\[\]]", r"\\\g<0>", printable(cell)) for cell in cells)
    return f"| {' | '.join(escaped)} |"


def _named(flag: str, entries: Sequence[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for entry in entries:
        name, _, value = entry.partition("=")
        if not (name and value):
            raise InputError(f"{flag} is {entry!r}: write NAME=FILE")
        if name in values:
            raise InputError(f"{flag} {name!r} is given twice")
        values[name] = value
    return values


def _read_rows(file: str, fields: Mapping[str, type]) -> list[list[Any]]:
    """Returns the values of `fields` in each line of a JSON Lines file."""
    path, rows = Path(file).expanduser(), []
    for line, row in parse_json(read_text(path), path):
        if not (isinstance(row, dict) and all(type(row.get(n)) is t for n, t in fields.items())):
            raise InputError(f"{path}: line {line}: needs {', '.join(fields)}")
        check_version(row.get("format_version", 1), FORMAT_VERSION, path)
        rows.append([row[name] for name in fields])
    if not rows:
        raise InputError(f"{path}: has no captions")
    return rows


if __name__ == "__main__":
    sys.exit(runner.run(main))
