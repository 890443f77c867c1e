"""FlickrStyle: a text file of sentences, and a pickled list of the photo that each describes."""

import pickletools
import warnings
from pathlib import Path

from mscap_tf.data.records import Sentence
from mscap_tf.data.text_files import read_bytes, read_lines
from mscap_tf.errors import InputError

_LIST_OPCODES = {"PROTO", "FRAME", "MARK", "LIST", "EMPTY_LIST", "APPEND", "APPENDS", "STOP"}


def read_flickrstyle(sentences_file: Path, photos_file: Path, style: str) -> list[Sentence]:
    """Pairs line i of the text with entry i of the list."""
    sentences, photos = read_lines(sentences_file), read_pickled_names(photos_file)
    if len(sentences) != len(photos):
        raise InputError(
            f"{sentences_file}: has {len(sentences):,} sentences, but {photos_file} lists "
            f"{len(photos):,} photos"
        )
    return [Sentence(text, style, photo) for text, photo in zip(sentences, photos, strict=True)]


def read_pickled_names(path: Path) -> list[str]:
    """Reads a pickled list of strings by disassembling it, so that nothing in it can run."""
    data = read_bytes(path)
    if data.startswith(b"("):  # the text protocol, whose line endings Windows may have changed
        data = data.replace(b"\r\n", b"\n")
    names: list[str] = []
    memo: dict[object, str | None] = {}
    try:
        with warnings.catch_warnings(action="error"):  # a bad escape only warns
            for opcode, argument, _ in pickletools.genops(data):
                if opcode.name.endswith(("STRING", "UNICODE")):
                    names.append(str(argument))
                elif opcode.name.endswith(("PUT", "MEMOIZE")):
                    memo[len(memo) if argument is None else argument] = names[-1] if names else None
                elif opcode.name.endswith("GET") and (repeated := memo.get(argument)):
                    names.append(repeated)
                elif opcode.name not in _LIST_OPCODES:
                    raise InputError(f"{path}: holds more than a list of names ({opcode.name})")
    except (ValueError, Warning) as error:
        raise InputError(f"{path}: is cut short or is not a pickled list of names") from error
    return names
