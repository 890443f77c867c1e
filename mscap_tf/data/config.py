"""Which data an experiment uses."""

from dataclasses import dataclass
from pathlib import Path

from mscap_tf.data.records import FACTUAL
from mscap_tf.errors import InputError
from mscap_tf.support.checks import check_style_name

DATASETS = ("demo", "flickr8k", "coco")


@dataclass(frozen=True)
class DataConfig:
    """Which data an experiment uses.

    Attributes:
        dataset: The built-in data to learn from: demo, flickr8k or coco.
        data_dir: The folder of the public data sets. By default, one in the user's cache.
        captions: Your own file of photos or clips and their captions, used in place of the data
            set: CSV, TSV, JSONL, xlsx, or JSON in the COCO, Karpathy or MSVD layout.
        images: The folder of the photos or clips that the captions file names. By default, the
            folder that holds the captions file.
        style_text: NAME=FILE, a style to learn and a text file of sentences in that style.
        styles: The styles to learn, besides factual. By default, all that the data has.
        download: Whether to download a public data set that is missing.
        encoding: That of the caption file and style texts that are not Unicode, as in cp1252.
    """

    dataset: str = "demo"
    data_dir: str = ""
    captions: str = ""
    images: str = ""
    style_text: tuple[str, ...] = ()
    styles: tuple[str, ...] = ()
    download: bool = True
    encoding: str = ""

    def __post_init__(self) -> None:
        if self.dataset not in DATASETS:
            raise InputError(f"dataset is {self.dataset!r}: choose from {', '.join(DATASETS)}")
        if self.images and not self.captions:
            raise InputError("images is set but captions is not: name the file of their captions")
        for name in self.styles:
            check_style_name(name)
        self.style_files()

    def style_files(self) -> list[tuple[str, Path]]:
        """Returns the style and the file of each `style_text` entry."""
        files = []
        for entry in self.style_text:
            name, _, file = entry.partition("=")
            if not file:
                raise InputError(f"style_text is {entry!r}: write NAME=FILE, as in poem=poems.txt")
            check_style_name(name)
            if name.lower() == FACTUAL:
                raise InputError(f"style_text is {entry!r}: {FACTUAL} is the captions' own style")
            files.append((name.lower(), Path(file).expanduser()))
        return files
