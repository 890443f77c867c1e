"""Usage: python tools/fuzz.py [--cases=2000] [--seed=0]

Feeds damaged copies of small valid files to every reader. It fails on anything but a result or a
one-line `InputError` that names the file.
"""

import io
import json
import logging
import pickle
import random
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
from PIL import Image

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.data.caption_files import read_entries
from mscap_tf.data.public_sets import read_pickled_names
from mscap_tf.data.style_text import read_style_text
from mscap_tf.errors import InputError
from mscap_tf.media.frames import read_frames
from mscap_tf.papers.feature_files import read_features_files
from mscap_tf.papers.manifest import read_manifest
from mscap_tf.support.arrays import read_arrays
from mscap_tf.support.model_folder import MANIFEST_FILE

_SPLICES = [
    *(bytes([b]) for b in b'",;|\t\r\n\0[]{}\\#.:\xff '),
    b"null",
    b"-1",
    b"1e999",
    b"[]",
    b"{}",
]


@dataclass(frozen=True)
class Options:
    """How much to try.

    Attributes:
        cases: Damaged copies of each sample.
        seed: Decides the damage.
    """

    cases: int = 2000
    seed: int = 0


def _samples() -> Iterator[tuple[Callable[[Path], Any], bytes]]:

    def saved(save: Callable[[io.BytesIO], Any]) -> bytes:
        save(content := io.BytesIO())
        return content.getvalue()

    for text in (
        'Title\nimage,caption,split\na.jpg,"A dog,\nwet",train\nb.jpg,A cat,val\n',
        "a.jpg#0\tA dog .\nb.jpg#1\tA cat\n",
        '{"image": "a.jpg", "caption": ["A dog"]}\n{"id": 3, "text": "A cat", "style": "x"}\n',
        '{"images": [{"id": 1, "file_name": "a"}],'
        '"annotations": [{"image_id": 1, "caption": "b"}]}',
        '{"images": [{"filename": "a", "sentences": [{"tokens": ["b"], "sentiment": 1}]}]}',
    ):
        yield read_entries, text.encode()
    yield read_entries, "image;caption\r\na.jpg;Caf\u00e9\r\n".encode("utf-16")
    book = openpyxl.Workbook()
    book.active.append(["a.jpg", "A dog"])
    yield read_entries, saved(book.save)
    yield read_style_text, b'It rained all night on\nMr. Doe. "Why?" he said.\n\n- A list\n'
    for protocol in (0, 4):
        yield read_pickled_names, pickle.dumps(["a.jpg", "b.jpg", "a.jpg"], protocol)
    arrays = saved(lambda f: np.savez(f, ids=["a", "b"], features=np.eye(2), format_version=1))
    yield lambda path: read_features_files([path]), arrays
    yield read_arrays, arrays
    manifest = {
        "format_version": 1,
        "architecture": "nic",
        "config": {"units": 4},
        "decoding": {"beam_size": 2},
    }
    manifest |= {"encoder": "pixels", "feature_size": 3, "styles": ["factual"], "words": ["a"]}
    yield lambda path: read_manifest(path.parent), json.dumps(manifest).encode()
    for kind in ("JPEG", "PNG", "GIF", "TIFF", "WEBP"):
        photo = saved(lambda file, kind=kind: Image.new("RGB", (9, 7), "red").save(file, kind))
        yield lambda path: list(read_frames(path)), photo


def _damage(data: bytes, chance: random.Random) -> bytes:
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(data) + 1)
        end = start + chance.choice([0, 1, 1, 2, 4, 8, len(data)])
        inserted = chance.choice(
            [b"", chance.choice(_SPLICES), chance.randbytes(1), data[start:end] * 2]
        )
        data = data[:start] + inserted + data[end:]
    return data


def main(arguments: Sequence[str]) -> int:
    options = CommandLine(__doc__, Options).parse_flags(arguments)
    logging.getLogger("mscap_tf").setLevel(logging.ERROR)
    chance, tried, refused, failures = random.Random(options.seed), 0, 0, {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "case", MANIFEST_FILE)
        path.parent.mkdir()
        for read, sample in _samples():
            file = path if b"architecture" in sample else path.with_name("sample")
            file.write_bytes(sample)
            read(file)
            for _ in range(options.cases):
                file.write_bytes(data := _damage(sample, chance))
                tried += 1
                try:
                    read(file)
                except InputError as error:
                    refused += 1
                    if str(file) not in str(error) or "\n" in str(error):
                        failures[f"unclear message: {error!r}"[:60]] = data
                except Exception as error:
                    failures[
                        f"{type(error)} at {traceback.extract_tb(error.__traceback__)[-1]}"
                    ] = data
    for failure, data in failures.items():
        print(f"{failure}\n  {data!r:.300}")
    print(f"{tried:,} files: {refused:,} refused, {len(failures)} kinds of failure.")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(runner.run(main))
