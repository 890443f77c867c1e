"""Each limit is met before the memory is spent: in a process that cannot have more than 1 GB."""

import io
import os
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest

from mscap_tf.data import text_files

UNDER_A_CAP = """
import resource, sys
from pathlib import Path
from mscap_tf import InputError
from mscap_tf.data.caption_files import read_entries
from mscap_tf.papers.feature_files import read_features_files
from mscap_tf.media.photos import read_photo

resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
readers = {
    ".png": read_photo,
    ".npz": lambda path: read_features_files([path]),
}
for path in map(Path, sys.argv[1:]):
    try:
        readers.get(path.suffix, read_entries)(path)
    except InputError as error:
        print(error)
"""


def png_chunk(kind, content):
    return (
        struct.pack(">I", len(content))
        + kind
        + content
        + struct.pack(">I", zlib.crc32(kind + content))
    )


def zip_claiming(path, size):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.xml", "x")
        archive.infolist()[0].file_size = size


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on address space")
def test_what_is_past_a_limit_is_refused_under_a_memory_cap(tmp_path):
    size = struct.pack(">IIBBBBB", 13_000, 13_000, 16, 6, 0, 0, 0)
    contents = {
        "pixels.png": b"\x89PNG\r\n\x1a\n" + png_chunk(b"IHDR", size) + png_chunk(b"IDAT", b""),
        "deep.json": b"[" * 5_000_000,
        "many.json": b"[" + b"{}," * (text_files.MAX_ITEMS // 2) + b"{}]",
        "line.csv": b"image,caption\na.jpg," + b"a " * 10_000_000,
        "lines.csv": b"a.jpg,a\n" * (text_files.MAX_LINES + 1),
        "size.csv": b"",
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    os.truncate(tmp_path / "size.csv", 4 * 2**30)
    zip_claiming(tmp_path / "bomb.xlsx", 2**40)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<U9", "fortran_order": False, "shape": (10**10,)}
    )
    with zipfile.ZipFile(tmp_path / "rows.npz", "w") as archive:
        archive.writestr("ids.npy", header.getvalue())

    paths = sorted(tmp_path.iterdir())
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # Each thread reserves address space.
    result = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, *paths], capture_output=True, text=True, env=environment
    )
    assert result.stderr == ""
    for path, message in zip(paths, result.stdout.splitlines(), strict=True):
        assert path.name in message and "limit" in message.rpartition(path.name)[2]
