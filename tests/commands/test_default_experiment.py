"""The embedded default, from training to scores."""

import json
import shutil

import pytest
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader

from mscap_tf.data.demo import STYLES


def test_the_demo_is_styled_and_true_to_its_photos_after_being_moved(demo_model, command, tmp_path):
    moved = shutil.copytree(
        demo_model, tmp_path / "moved", ignore=shutil.ignore_patterns("checkpoints")
    )
    result = command("evaluate", f"--model_dir={moved}", "--quick")
    assert result.status == 0
    metrics = json.loads((moved / "eval/test/metrics.json").read_text())
    captions_file = moved / "eval/test/captions.jsonl"
    rows = list(map(json.loads, captions_file.read_text().splitlines()))
    for style in STYLES:
        scores = metrics["styles"][style]
        assert scores["content_shuffled"] < scores["content"] / 2
        assert style == "factual" or min(scores["cls2"].values()) >= 85
        # A photo's file name ends with its shape, colour and background.
        named = [
            all(w in r["caption"] for w in r["id"][:-4].split("_")[2:])
            for r in rows
            if r["style"] == style
        ]
        assert sum(named) >= 0.8 * len(named) == 48

    from_file = command("evaluate", f"--captions={captions_file}", "--dataset=demo", "--quick")
    assert from_file.out == result.out


@pytest.mark.parametrize(
    "tag",
    [
        "pretrain/likelihood_loss",
        "joint/adversarial_loss",
        "joint/classification_loss",
        "joint/translation_loss",
        "joint/wasserstein_estimate",
        "joint/generator_gradient_norm",
        "joint/temperature",
        "gate/romantic",
        "throughput/sentences_per_second",
        "validation/content/humorous",
        "samples/0/photo",
        "samples/0/captions",
    ],
)
def test_tensorboard_has(demo_model, tag):
    [log] = (demo_model / "tensorboard").iterdir()
    assert any(
        v.tag == tag for event in EventFileLoader(str(log)).Load() for v in event.summary.value
    )
