"""A SigLIP of the real form with random weights, and a memory with one axis for each scene."""

import json

import numpy as np
import safetensors.numpy

from mscap_tf.memory.scenes import Scenes
from mscap_tf.memory.store import Memory

SCENES = {  # its general scene, its tag, and how many lines it has
    "an animal": ("-", "-", 1),
    "a dog": ("an animal", "-", 3),
    "a pug": ("a dog", "-", 1),
    "a gorilla": ("an animal", "-", 1),
    "a red ball": ("-", "-", 2),
    "a person": ("-", "person", 2),
    "a person surfing": ("a person", "person", 1),
    "a child": ("a person", "person", 1),
    "a couple": ("a person", "couple", 1),
    "a person in a hospital bed": ("a person", "gentle", 1),
    "a green frog": ("an animal", "-", 1),
    "a hard time": ("-", "comfort", 2),
}
WIDTH = len(SCENES)
_ENDINGS = "comes first", "follows on", "is last of all"


def caption(style, scene, line=0):
    return f"{style.capitalize()} {_ENDINGS[line]} for {scene}."


def features(*scenes):
    """Those of a photo that shows these scenes, the first a little more plainly."""
    row = np.zeros(WIDTH, np.float32)
    for place, scene in enumerate(scenes):
        row[list(SCENES).index(scene)] = 1 - 0.05 * place
    return row


def write_scenes(folder, styles=("romantic", "humorous")):
    lines = [["scene", "general", "tag", *styles]] + [
        [scene, general, tag, *(caption(style, scene, line) for style in styles)]
        for scene, (general, tag, count) in SCENES.items()
        for line in range(count)
    ]
    folder.mkdir(parents=True)
    (folder / "all.tsv").write_text("".join("\t".join(line) + "\n" for line in lines))
    return folder


def write_memory(folder, styles=("romantic", "humorous"), sharpness=1.0):
    """Its critic trusts a scene by how near it is to the nearest, with a little of all else.

    At a low `sharpness`, any photo is likely to show the first few scenes, whatever its features.
    """
    scenes = Scenes(write_scenes(folder / "scenes", styles))
    random = np.random.default_rng(0)
    weights = {"embeddings": 12 * sharpness * np.eye(WIDTH), "typical_photo": np.zeros(WIDTH)}
    for network, inputs in ("quick", 11), ("scenes", 9), ("descriptions", 13):
        weights |= {f"{network}/mean": np.zeros(inputs), f"{network}/deviation": np.ones(inputs)}
        for name, shape in ("linear", (inputs, 3)), ("hidden", (inputs, 4)), ("output", (4, 3)):
            weights[f"{network}/{name}/kernel"] = random.normal(0, 0.01, shape)
            weights[f"{network}/{name}/bias"] = np.zeros(shape[1])
    weights["quick/linear/bias"] += 3
    weights["quick/linear/kernel"][1] += 0.8  # the margin to the nearest
    if sharpness < 1:  # No photo has a person, or is as near to a sorrow as a typical one is.
        weights["quick/linear/kernel"][[3, 9]] += [[0.1], [-10]]
        weights["typical_photo"] = 100 * features("a person in a hospital bed")
    weights["scenes/linear/kernel"][:3] += np.eye(3)
    weights["descriptions/linear/bias"] += 5
    weights["descriptions/linear/kernel"][0] += 0.3  # the sentence's log-probability
    weights = {name: np.float32(each) for name, each in weights.items()}
    Memory(scenes, str(write_siglip(folder / "siglip")), weights).save(folder)
    return folder


def write_siglip(folder):
    random, tensors = np.random.default_rng(0), {"logit_scale": np.float32([2.5])}

    def add(name, *shape):
        tensors[name] = np.float32(random.normal(0, 0.4, shape))

    def layer(name, *shape):
        add(f"{name}.weight", WIDTH, *shape)
        add(f"{name}.bias", WIDTH)

    for tower in "vision_model", "text_model":
        add(f"{tower}.embeddings.position_embedding.weight", 16, WIDTH)
        block = f"{tower}.encoder.layers.0"
        for name in *(f"self_attn.{p}_proj" for p in ("q", "k", "v", "out")), "mlp.fc1", "mlp.fc2":
            layer(f"{block}.{name}", WIDTH)
        layer(f"{block}.layer_norm1")
        layer(f"{block}.layer_norm2")
    add("text_model.embeddings.token_embedding.weight", 64, WIDTH)
    layer("text_model.final_layer_norm")
    layer("text_model.head", WIDTH)
    layer("vision_model.embeddings.patch_embedding", 3, 4, 4)
    layer("vision_model.post_layernorm")
    head = "vision_model.head"
    add(f"{head}.probe", 1, 1, WIDTH)
    add(f"{head}.attention.in_proj_weight", 3 * WIDTH, WIDTH)
    add(f"{head}.attention.in_proj_bias", 3 * WIDTH)
    layer(f"{head}.layernorm")
    for name in "attention.out_proj", "mlp.fc1", "mlp.fc2":
        layer(f"{head}.{name}", WIDTH)
    folder.mkdir()
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    sizes = {"num_attention_heads": 2, "image_size": 16}
    (folder / "config.json").write_text(json.dumps({"vision_config": sizes, "text_config": sizes}))
    return folder
