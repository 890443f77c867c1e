"""Scoring the built-in `grounded` model, and the styles added to it."""

import json
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from mscap_tf.add_style import AddStyleConfig
from mscap_tf.data.config import DataConfig
from mscap_tf.data.corpus import load_corpus
from mscap_tf.evaluate import EvaluateConfig, ReferenceConfig
from mscap_tf.families import BUILT_IN
from mscap_tf.support.files import write_text
from results.experiments import ADDED, ROOT, SHIPPED, STYLES

STRENGTHS = (0, 0.5, 1, 1.5, 2)
_SENTENCES = 1000


def score_shipped(data: ReferenceConfig) -> None:
    config = EvaluateConfig(str(BUILT_IN["grounded"]), reference=data)
    _keep(config, SHIPPED)
    _keep(replace(config, split="other_test", quick=True), SHIPPED / "other_scenes")
    curve = {}
    for strength in STRENGTHS:
        rows = _keep(replace(config, split="val", quick=True, style_strength=strength))["styles"]
        curve[strength] = {s: {k: row[k] for k in ("content", "cls2")} for s, row in rows.items()}
    write_text(SHIPPED / "strengths.json", json.dumps(curve, indent=1) + "\n")


def score_added(data: ReferenceConfig, without_humorous: Path) -> None:
    text = load_corpus(DataConfig("flickr8k", data.data_dir), need_photos=False).style_text
    sentences = random.Random(0).sample([c.text for c in text if c.style == "humorous"], _SENTENCES)
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(scratch, "humorous.txt")
        write_text(corpus, "\n".join(sentences))
        _add_and_score(without_humorous, corpus, replace(data, styles=STYLES), scratch)
        noir = ROOT / "examples" / "noir.txt"
        _add_and_score(
            BUILT_IN["grounded"],
            noir,
            replace(data, styles=("noir",), style_text=(f"noir={noir}",)),
            scratch,
        )


def _add_and_score(model: Path, corpus: Path, data: ReferenceConfig, scratch: str) -> None:
    name, start = corpus.stem, time.perf_counter()
    config = AddStyleConfig(str(model), name, str(corpus), f"{scratch}/{name}")
    flags = [f"--{flag}={value}" for flag, value in vars(config).items()]
    subprocess.run([sys.executable, "-m", "mscap_tf.add_style", *flags], check=True)
    seconds = round(time.perf_counter() - start)
    _keep(
        EvaluateConfig(config.output_dir, quick=True, reference=data), ADDED / name, seconds=seconds
    )


def _keep(config: EvaluateConfig, folder: Path | None = None, **more: int) -> dict[str, Any]:
    """Evaluates, and keeps the captions and the metrics in `folder`."""
    from mscap_tf.evaluate import evaluate

    with tempfile.TemporaryDirectory() as scratch:
        evaluate(replace(config, output_dir=scratch))
        metrics = json.loads(Path(scratch, "metrics.json").read_text()) | more
        if folder:
            write_text(folder / "metrics.json", json.dumps(metrics, indent=1) + "\n")
            write_text(
                folder / "captions.jsonl", Path(scratch, "captions.jsonl").read_text("utf-8")
            )
    return metrics
