"""Usage: python tools/train_sorrow.py

Learns to tell a sad context from the untuned decoder's attention values as it begins a reply. It
writes the default model's sorrow.npz, and prints how it does on notes held out a fifth at a time.
"""

import hashlib
from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from mscap_tf.data.words import has
from mscap_tf.memory.tact import SORROW_TOLD
from mscap_tf.support.arrays import read_arrays, write_arrays
from mscap_tf.support.files import cache_dir, experiments_dir
from mscap_tf.support.progress import progress_bar
from mscap_tf.vlm.adapter import GENERAL, SHIPPED, read_adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.prompts import LISTED_SORROW, SAD, SORROW_WEIGHTS, Prompts
from mscap_tf.vlm.runtime import open_runtime
from mscap_tf.vlm.search import ROOT, Tree

NOTES_AT_ONCE, PENALTY, FOLDS = 6, 0.3, 5
FIRST_LAYER = 8
"""The layers below know words more than meanings."""

FALSE_ALARMS = 0.1
"""The share of ordinary notes that may pass the threshold. A joke at a sorrow is far worse."""


def replies(notes: Sequence[str]) -> np.ndarray:
    """Returns [notes, layers, heads, head_width]. They take minutes, and so are cached."""
    adapter = read_adapter(SHIPPED)
    backbone = Backbone(adapter.base)
    runtime, prompts = open_runtime(backbone, adapter, "litert"), Prompts(backbone)
    rows, firsts = [], range(0, len(notes), NOTES_AT_ONCE)
    for first in progress_bar("Reading notes", len(firsts), iterable=firsts, unit="batch"):
        texts = [SAD.before + each + SAD.after for each in notes[first : first + NOTES_AT_ONCE]]
        path = cache_dir() / "sorrow" / f"{hashlib.sha256(repr(texts).encode()).hexdigest()}.npz"
        if not path.exists():
            tree = Tree(backbone, runtime, {GENERAL: adapter.s[GENERAL]})
            node = tree.read(ROOT, ([prompts.start], None))
            nodes = tree.read_all([(node, [(backbone.encode(each), None)]) for each in texts])
            values = [tree.mean_values(each, prompts.reply_length) for each in nodes]
            write_arrays(path, {"values": np.float16(values)})
        rows += list(read_arrays(path)["values"])
    return np.float32(rows)


def main() -> None:
    lines = (experiments_dir() / "sorrow/notes.tsv").read_text().splitlines()[1:]
    marks, notes = zip(*(line.split("\t") for line in lines), strict=True)
    is_sad, values = np.array(marks) == "1", replies(notes)
    rows = values[:, FIRST_LAYER:].reshape(len(notes), -1)
    deviations, ridge = rows.std(0), Ridge(PENALTY * rows.shape[1])
    folds = PredefinedSplit(np.arange(len(notes)) % FOLDS)
    told = np.array([has(each, SORROW_TOLD) for each in notes])
    scores = cross_val_predict(ridge, rows / deviations, is_sad, cv=folds) + LISTED_SORROW * told
    threshold = np.quantile(scores[~is_sad], 1 - FALSE_ALARMS)
    print("| taken for a sorrow, in percent | sad notes | ordinary notes |\n| --- | --- | --- |")
    for name, found in ("the word list", told), ("with the probe", scores > threshold):
        print(f"| {name} | {100 * found[is_sad].mean():.0f} | {100 * found[~is_sad].mean():.0f} |")

    ridge.fit(rows / deviations, is_sad)
    weights = np.zeros_like(values[0])
    weights[FIRST_LAYER:].flat = ridge.coef_ / deviations
    write_arrays(SORROW_WEIGHTS, {"weights": weights, "threshold": threshold - ridge.intercept_})


if __name__ == "__main__":
    main()
