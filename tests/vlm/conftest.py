import itertools
import json
import shutil

import pytest

from mscap_tf import Captioner, add_style, train
from mscap_tf.vlm.add_style import back_translate
from mscap_tf.vlm.prompts import Prompts
from tests import tiny_memory, tiny_vlm


@pytest.fixture(scope="session")
def vlm_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vlm")
    tiny_vlm.write_base(folder / "base")
    tiny_vlm.write_corpus(folder)
    return folder


@pytest.fixture(scope="session")
def train_flags(vlm_data):
    return [
        "--flagfile=voices",
        f"--base={vlm_data / 'base'}",
        f"--corpus={vlm_data / 'corpus'}",
        f"--data_dir={vlm_data}",
        *"--precision=float32 --rank=32 --factored_layers=2 --row_length=128".split(),
        *"--learning_rate=0.01 --validations=1".split(),
    ]


@pytest.fixture(scope="session")
def trained_vlm(vlm_data, train_flags):
    """A model folder that knows the tiny corpus by heart."""
    assert not train.main([*train_flags, "--epochs=30", f"--model_dir={vlm_data / 'model'}"])
    return vlm_data / "model"


@pytest.fixture(scope="session")
def captioner(trained_vlm):
    return Captioner.load(trained_vlm)


@pytest.fixture(scope="session")
def photos(vlm_data):
    return {colour: vlm_data / "more_photos" / f"{colour}.png" for colour in tiny_vlm.COLOURS}


@pytest.fixture(scope="session")
def added(trained_vlm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("added")
    # Each place has its own words, and mostly the first. No line has only those, so the likeliest
    # caption is a new line.
    places = [
        "glad see treat this once".split(),
        "tired look come upon more".split(),
        "again happy weary mild strong".split(),
        "today short one these much".split(),
    ]
    lines = [
        f"ok. {' '.join(words)} #wow \U0001f499"
        for words in itertools.product(*places)
        if sum(word == place[0] for word, place in zip(words, places, strict=True)) in (2, 3)
    ]
    (folder / "shop.txt").write_text("\n".join(lines))
    flags = ["--name=shop", f"--corpus={folder / 'shop.txt'}", f"--output_dir={folder / 'model'}"]

    def to_known_scenes(sentences, backbone, adapter, runtime):
        # A model this small imagines one scene for all lines, and learns nothing for the others.
        pairs, prompts = back_translate(sentences, backbone, adapter, runtime), Prompts(backbone)
        scenes = itertools.cycle(row.split("\t") for row in tiny_vlm.SCENES[1:])
        return [
            pair._replace(scene=scene, kind=prompts.answer(kind)[0], subject="")
            for pair, (kind, scene, *_) in zip(pairs, scenes, strict=False)
        ]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mscap_tf.vlm.add_style.back_translate", to_known_scenes)
        assert not add_style.main([f"--model_dir={trained_vlm}", *flags])
    return folder / "model"


@pytest.fixture(scope="session")
def with_memory(added, tmp_path_factory):
    """The same model, recalling its two built-in styles from a tiny memory."""
    folder = shutil.copytree(added, tmp_path_factory.mktemp("with_memory") / "model")
    tiny_memory.write_memory(folder / "memory", styles=("happy", "weary"), sharpness=0.1)
    manifest = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(manifest | {"memory": "memory"}))
    return folder
