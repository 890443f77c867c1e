"""Video: captions of MSVD's clips, and the labels that the Video baseline learns from."""

import json
from collections.abc import Mapping
from pathlib import Path

from mscap_tf.data.records import Sentence
from mscap_tf.evaluation.captions import write_captions
from mscap_tf.support.files import write_text
from results.experiments import CLIPS

_MOST_CLIPS = 5


def first_clips(data_dir: str) -> list[Path]:
    return sorted(Path(data_dir, "msvd", "clips").glob("*.avi"))[:_MOST_CLIPS]


def write_labels(clips: list[Path], file: Path) -> None:
    """Writes MSVD's captions for these clips alone, in its own JSON form."""
    names = {clip.name for clip in clips}
    sources = sorted(clips[0].parents[1].glob("*label.json"))
    labels = [row for source in sources for row in json.loads(source.read_bytes())]
    write_text(file, json.dumps([row for row in labels if row["id"] in names]))


def keep_captions(clips: list[Path], models: Mapping[str, Path]) -> None:
    from mscap_tf import Captioner

    for name, folder in models.items():
        found = zip(clips, Captioner.load(folder).caption(clips), strict=True)
        rows = [Sentence(each.text, each.style, clip.name) for clip, own in found for each in own]
        write_captions(CLIPS / name / "captions.jsonl", rows)
