"""`Captioner`, `Caption` and `InputError`, over every architecture's stored folder."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mscap_tf import Caption, Captioner, InputError

PHOTOS = ["0.png", "1.png", "2.png"]


def texts(captions):
    return [f"{each.style}: {each.text}" for each in captions]


@pytest.mark.parametrize("model", ["run", "grounded", "stylenet", "nic", "nic_per_style"])
def test_a_stored_model_gives_the_same_captions(model, as_released):
    captioner = Captioner.load(model_dir=Path(model))
    captions = captioner.caption(PHOTOS)
    assert captioner.styles == tuple(each.style for each in captions[0])
    as_released(model, list(map(texts, captions)))


def test_every_argument_of_caption(as_released):
    captioner = Captioner.load("grounded")
    plain = captioner.caption(photos="2.png")
    with Image.open("2.png") as image:
        pixels = np.asarray(image.convert("RGB"))
        for photo in (Path("2.png"), Path("2.png").read_bytes(), image, pixels):
            assert captioner.caption(photo) == plain
    assert captioner.caption(("2.png",)) == captioner.caption(iter(["2.png"])) == [plain]
    assert captioner.caption("2.png", "poem") == [plain[1]]
    assert captioner.caption("2.png", style=["herald", "factual"]) == [plain[2], plain[0]]

    for arguments in (
        {"style_strength": 0},
        {"num_captions": 2},
        {"block_words": "wall"},
        {"block_words": ["blue", "here"]},
        {"temperature": 1.5, "seed": 7},
        {"beam_size": 1},
        {"length_penalty": 0},
    ):
        captions = captioner.caption("2.png", **arguments)
        assert captions != plain, arguments
        as_released(f"caption {arguments}", texts(captions))

    for photo, arguments in (
        ("captions.csv", {}),
        ("2.png", {"style": "noir"}),
        ("2.png", {"style_strength": 3}),
    ):
        with pytest.raises(InputError):
            captioner.caption(photo, **arguments)


def test_a_missing_model_is_an_input_error():
    with pytest.raises(InputError, match="nowhere"):
        Captioner.load("nowhere")


def test_a_caption_is_a_value_that_prints_as_its_text():
    caption = Caption(style="poem", text="O wall.")
    assert {caption} == {Caption("poem", "O wall.")}
    assert str(caption) == "O wall."
