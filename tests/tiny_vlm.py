"""A SmolVLM of the real form and a few thousand random weights, and a corpus that it can learn."""

import json

import numpy as np
import safetensors.numpy
from PIL import Image
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from mscap_tf.vlm.adapter import DESCRIBE, GENERAL, Adapter

SPECIAL = ["<|im_start|>", "<end_of_utterance>", "<fake_token_around_image>", "<global-img>"]
WIDTH, MLP, LAYERS, HEADS, GROUPS = 48, 64, 2, 6, 2
COLOURS = {"red": "A red ball.", "green": "A green frog.", "blue": "A boy running."}
SCENES = [
    "kind\tscene\tshort\tsubject\tnumber\tdoing\ttopic\tcontext\tin_context\tname\tnote",
    "toy\tA red ball.\tA ball.\ta ball\tone",
    "frog\tA green frog.\tA frog.\ta frog\tone\t\t\tmy frog Otto\tOtto, a green frog.\tOtto",
    "child\tA boy running.\tA boy.\ta boy\tone\trunning",
]
PATTERNS = {
    "happy": ["So glad to see {this} again today.", "What a treat {the} [is|are] for us all!"],
    "weary": ["Not {this} yet again, I am tired.", "Oh no, here [comes|come] {a} once more."],
}
FORMS = {"short": "Hello, {this}.", "mild": "Nice.", "strong": "Very much so!"}


def write_corpus(folder):
    """Writes `corpus/` and `more_photos/`."""
    (folder / "corpus").mkdir(parents=True)
    (folder / "more_photos").mkdir()
    tables = {
        "scenes": SCENES[:1] + SCENES[1:] * 8,
        "patterns": ["kind\tstyle\tpattern"]
        + [
            f"{kind}\t{style}\t{pattern}"
            for kind in ("toy", "frog", "child")
            for style, own in PATTERNS.items()
            for pattern in own
        ],
        "forms": ["style\tform\tpattern"]
        + [f"{style}\t{form}\t{text}" for style in PATTERNS for form, text in FORMS.items()],
        "voices": ["voice\tpattern", "a pirate\tArr, me hearties, come and look upon {this}!"],
        "reverse": ["sentence\tscene\tsubject", "i like my ball\tA red ball.\tball"],
        "descriptions": ["photo\tdescription"] + [f"{c}.png\t{t}" for c, t in COLOURS.items()],
    }
    for name, lines in tables.items():
        (folder / "corpus" / f"{name}.tsv").write_text("\n".join(lines) + "\n")
    for colour in COLOURS:
        picture = Image.new("RGB", (48, 40), colour)
        picture.paste("yellow", (0, 0, 24, 20))
        picture.save(folder / "more_photos" / f"{colour}.png")


def write_base(folder):
    folder.mkdir(parents=True)
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    )
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    text = " ".join([*SCENES, *FORMS.values(), *(p for own in PATTERNS.values() for p in own)])
    text += " Photo Facts Kind Voice User Assistant Describe this image in one sentence these"
    text += " happy weary factual mild strong short shortest pirate Arr me hearties and look upon"
    text += " ok #wow \U0001f499"
    words = [prefix + word for word in text.split() for prefix in ("", " ")]
    trainer = trainers.BpeTrainer(
        special_tokens=[*SPECIAL, "<image>"], initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(words, trainer)
    tokenizer.save(str(folder / "tokenizer.json"))
    size = tokenizer.get_vocab_size()
    sizes = {"hidden_size": WIDTH, "intermediate_size": MLP, "num_hidden_layers": LAYERS}
    sizes["num_attention_heads"] = HEADS
    config = {
        "scale_factor": 2,
        "vision_config": sizes | {"image_size": 32, "patch_size": 8},
        "text_config": sizes
        | {"num_key_value_heads": GROUPS, "vocab_size": size}
        | {"rope_theta": 1000, "rms_norm_eps": 1e-5},
    }
    (folder / "config.json").write_text(json.dumps(config))
    safetensors.numpy.save_file(_weights(size), folder / "model.safetensors")


def _weights(vocabulary_size):
    random, weights = np.random.default_rng(0), {}

    def add(name, *shape, bias=False, scale=None):
        values = random.normal(size=shape) * (scale or np.prod(shape[1:]) ** -0.5)
        weights[f"{name}.weight"] = np.float32(values if shape[1:] else 1 + 0.1 * values)
        if bias:
            weights[f"{name}.bias"] = np.float32(0.1 * random.normal(size=shape[0]))

    vision, text, narrow = "model.vision_model", "model.text_model", WIDTH // HEADS * GROUPS
    add(f"{vision}.embeddings.patch_embedding", WIDTH, 3, 8, 8, bias=True)
    add(f"{vision}.embeddings.position_embedding", 16, WIDTH)
    add(f"{vision}.post_layernorm", WIDTH, bias=True)
    add("model.connector.modality_projection.proj", WIDTH, 4 * WIDTH)
    add(f"{text}.embed_tokens", vocabulary_size, WIDTH, scale=1)
    add(f"{text}.norm", WIDTH)
    add("lm_head", vocabulary_size, WIDTH, scale=0.35)
    for number in range(LAYERS):
        layer = f"{vision}.encoder.layers.{number}"
        for part in ("q", "k", "v", "out"):
            add(f"{layer}.self_attn.{part}_proj", WIDTH, WIDTH, bias=True)
        add(f"{layer}.mlp.fc1", MLP, WIDTH, bias=True)
        add(f"{layer}.mlp.fc2", WIDTH, MLP, bias=True)
        add(f"{layer}.layer_norm1", WIDTH, bias=True)
        add(f"{layer}.layer_norm2", WIDTH, bias=True)
        layer = f"{text}.layers.{number}"
        for part, outputs in ("q", WIDTH), ("k", narrow), ("v", narrow), ("o", WIDTH):
            add(f"{layer}.self_attn.{part}_proj", outputs, WIDTH)
        add(f"{layer}.mlp.gate_proj", MLP, WIDTH)
        add(f"{layer}.mlp.up_proj", MLP, WIDTH)
        add(f"{layer}.mlp.down_proj", WIDTH, MLP)
        add(f"{layer}.input_layernorm", WIDTH)
        add(f"{layer}.post_attention_layernorm", WIDTH)
    return weights


def random_adapter(base_folder, rank=4):
    """It factors the last layer only."""
    random = np.random.default_rng(1)
    shapes = [(WIDTH, WIDTH + 2 * WIDTH // HEADS * GROUPS), (WIDTH, WIDTH), (WIDTH, 2 * MLP)]
    shared = {}
    for number, (inputs, outputs) in enumerate([*shapes, (MLP, WIDTH)]):
        shared[f"u/{number}"] = np.float16(random.normal(0, inputs**-0.5, (rank, inputs)))
        shared[f"v/{number}"] = np.float16(random.normal(0, 0.2, (outputs, rank)))
    names = DESCRIBE, GENERAL, *PATTERNS
    s = {name: np.float16(random.normal(size=(4, rank, rank))) for name in names}
    return Adapter(str(base_folder), shared, s)
