"""The commands, the serving signatures, and the work that release a80e337 left."""

import csv
import io
import itertools
import json
import re
import socket
from pathlib import Path

import numpy as np
import tensorflow as tf

from mscap_tf import Captioner

PHOTOS = ["0.png", "1.png", "2.png"]


def read_json(path):
    return json.loads(Path(path).read_text())


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def write_sentences(path):
    words = map("".join, itertools.product("bdfgklmnp", "aeiou", "lrvz", "aeiou"))
    lines = (" ".join(itertools.islice(words, 20)) + ".\n" for _ in range(20))
    Path(path).write_text("".join(lines))


def test_caption(python, as_released):
    flags = """--model_dir=grounded --format=jsonl --output=out.txt --style=herald,poem
        --style_strength=0.5 --num_captions=2 --block_words=red,here --temperature=1.5 --seed=7
        --beam_size=2 --length_penalty=0.5"""
    python("-m", "mscap_tf.caption", *flags.split(), "2.png")
    as_released("caption command", rows(Path("out.txt").read_text()))


def test_captions_formats_and_exit_statuses(python, as_released):
    caption = ("-m", "mscap_tf", "caption", "--model_dir=nic")
    as_released("text", python(*caption, "0.png", "captions.csv", status=1).out)
    as_released("csv", [*csv.reader(io.StringIO(python(*caption, "--format=csv", "0.png").out))])
    python(*caption, "--output=gallery.html", "0.png")
    assert "<dd>A red wall.</dd>" in Path("gallery.html").read_text()
    assert "noir" in python(*caption, "--style=noir", "0.png", status=2).err


def test_a_stopped_caption_job_goes_on(python, folder, as_released):
    progress = Path(".stopped.jsonl.progress")
    progress.write_text(progress.read_text().replace("FOLDER", str(folder)))
    Path("0.png").write_text("What is done is not read again.")
    python("-m", "mscap_tf.caption", "--model_dir=run", "--output=stopped.jsonl", *PHOTOS)
    as_released("stopped job", rows(Path("stopped.jsonl").read_text()))
    assert not progress.exists()


def test_train(python):
    """Most values are not the default, so that the folder shows that each was heard."""
    where = """--model_dir=new --checkpoint_seconds=60 --distribute=off --precision=float32 --eager
        --nodry_run --dataset=demo --data_dir=. --captions=captions.csv --images=.
        --style_text=cry=cries.txt --styles=poem --nodownload --features=features.npz
        --init_from=run --content_scale=poem=2"""
    settings = """--encoder=pixels --word_size=8 --style_size=2 --units=8 --factors=4
        --nooutput_tanh --nostyled_start --method=mscap --seed=3 --min_word_count=1
        --keep_styled_words --epochs=1 --batch_size=6 --learning_rate=0.01 --final_rate_share=0.5
        --dropout=0.1 --clip_norm=4 --paired_share=0.6 --photo_dropout=0.2 --text_epochs=2
        --text_batch_size=4 --text_learning_rate=0.002 --learn_style_words --nolearn_factual_s
        --photo_rate_share=0.7 --factor_rate_share=0.8 --warm_up_steps=1 --joint_steps=1
        --joint_learning_rate=0.003 --critic_learning_rate=0.004 --translator_learning_rate=0.005
        --adversarial_weight=0.3 --classification_weight=2 --translation_weight=3
        --likelihood_weight=4 --content_weight=0.5 --temperature=0.4 --final_temperature=0.2
        --gumbel_scale=0.5 --nofeedback_gradient --critic_updates=1 --critic_constraint=clip
        --noclassifier_learns_generated --translator_units=4 --rollout_length=3
        --beam_size=2
        --length_penalty=0.9 --max_length=6 --polite --avoid_repeats
        --factual_share=0.6 --validations=1 --validation_photos=1"""
    write_sentences("cries.txt")
    flags = f"{where} {settings}".split()
    assert "poem" in python("-m", "mscap_tf.train", *flags, "--dry_run").out
    assert not Path("new").exists()

    python("-m", "mscap_tf.train", *flags)
    recorded = read_json("new/run.json")
    for no, name, value in re.findall(r"--(no)?(\w+)=?(\S*)", settings):
        expected = (value if value.isalpha() else float(value)) if value else not no
        assert recorded[name] == expected, name
    assert Captioner.load("new").styles == ("factual", "poem")


def test_a_stored_checkpoint_resumes(python, as_released):
    """It began under other defaults, and before some flags existed."""
    Path("run/weights.npz").unlink()
    flags = ("--flagfile=train.flags", "--captions=captions.csv", "--model_dir=run", "--eager")
    printed = python("-m", "mscap_tf.train", *flags).err
    assert "step 199" in printed and "--nopolite" in printed and "--gate_rate_share=1.0" in printed
    captions = Captioner.load("run").caption(PHOTOS)
    as_released("run", [[f"{each.style}: {each.text}" for each in own] for own in captions])


def test_evaluate(python, as_released):
    write_sentences("cries.txt")
    references = Path("captions.csv")  # A comparison needs two photos.
    references.write_text(re.sub(r"(2\.png.*)train", r"\1val", references.read_text()))
    Path("other.csv").write_text(
        "id,caption\n2.png,O blue wall of mine\n3.png,O red wall of mine\n"
    )
    flags = """--model_dir=run --style=poem --split=val --baseline=other.csv --output_dir=scores
        --quick --style_strength=0.5 --dataset=demo --data_dir=. --references=captions.csv
        --images=. --style_text=cry=cries.txt --styles=poem --features=features.npz --nodownload
        --beam_size=2 --length_penalty=0.5"""
    flags = flags.split()
    python("-m", "mscap_tf.evaluate", *flags)
    as_released("evaluated captions", rows(Path("scores/captions.jsonl").read_text()))
    metrics = read_json("scores/metrics.json")
    assert metrics["comparison"]
    poem = metrics["styles"]["poem"]
    as_released("scores", {name: round(poem[name], 1) for name in ("bleu1", "rouge_l", "ppl")})

    python("-m", "mscap_tf.evaluate", *flags[1:], "--captions=other.csv", "--output_dir=other")
    assert read_json("other/metrics.json")["styles"]["poem"]["rouge_l"] == 100


def test_a_word_level_model_takes_no_added_style(python):
    write_sentences("cries.txt")
    flags = "--model_dir=grounded --name=cry --corpus=cries.txt --output_dir=new"
    assert "--style_text" in python("-m", "mscap_tf.add_style", *flags.split(), status=2).err
    assert not Path("new").exists()


def test_a_grounded_model_exports(python):
    python("-m", "mscap_tf.export", "--model_dir=grounded", "--export_dir=out")
    photos = tf.constant([Path(each).read_bytes() for each in PHOTOS])
    served = tf.saved_model.load("out/1")
    captions = served.signatures["all_styles"](image_bytes=photos)["captions"].numpy()
    released = read_json("answers.json")["grounded"]
    assert captions.astype(str).tolist() == [[t.partition(": ")[2] for t in r] for r in released]


def test_export_and_its_signatures(python, as_released):
    python("-m", "mscap_tf.export", "--model_dir=run", "--export_dir=out")
    served = tf.saved_model.load("out/1")
    photos = [Path("2.png").read_bytes(), b"not a photo"]
    with np.load("features.npz") as stored:
        features = stored["features"][:2].astype(np.float32)
    controls = {"style_strength": 0.5, "num_captions": 2, "block_words": "red, mine"}
    for name, inputs in {
        "serving_default": {"image_bytes": photos, "style": ["factual", "poem"]},
        "suggest": {"image_bytes": photos, "style": ["poem"], **controls},
        "all_styles": {"image_bytes": photos},
        "from_features": {"features": features, "style": ["poem", "noir"]},
    }.items():
        outputs = served.signatures[name](**{key: tf.constant(v) for key, v in inputs.items()})
        texts = {key: value.numpy().astype(str).tolist() for key, value in outputs.items()}
        assert list(map(bool, texts.pop("error"))) == [False, True]
        as_released(name, texts)


def test_demo_tries_the_address_that_it_is_given(python):
    """The port is taken so that the command returns. `tools/check_install` uses the page."""
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        flags = f"--model_dir=run --host=127.0.0.1 --port={port}".split()
        assert f"127.0.0.1:{port}" in python("-m", "mscap_tf.demo", *flags, status=2).err


def test_saved_ratings_are_tallied(python):
    tool = Path(__file__).parents[2] / "tools" / "human_eval.py"
    table = python(tool, "--study=study", "study/answers.json").out
    assert re.search(r"ours, poem +3.00 +2.00 +1.00 +6 +100.0%", table)
    assert re.search(r"theirs, poem +0.00 +1.00 +3.00 +6 +0.0%", table)
