"""The models in `models/`, on a real photo. Their image encoder downloads on first use."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from mscap_tf import Captioner
from mscap_tf.cli.demo_page import serve
from mscap_tf.demo import DemoConfig
from mscap_tf.families import find_model

ROOT = Path(__file__).parents[2]
PHOTO = ROOT / "tests/pictures/astronaut.jpg"  # Flickr8k has people, but hardly a cat or a cup.


@pytest.mark.parametrize("name", ["mscap", "stylenet"])
def test_a_trained_model_is_small_and_sees_a_person(name):
    folder = ROOT / "models" / name
    assert sum(file.stat().st_size for file in folder.iterdir()) < 30_000_000
    assert find_model(folder).data == {"dataset": "flickr8k"}  # It names no path.
    texts = {each.style: each.text for each in Captioner.load(folder).caption(PHOTO)}
    assert set(texts) == {"factual", "romantic", "humorous", "positive", "negative"}
    assert re.search(r"\b(woman|man|person|girl|boy)\b", texts["factual"])
    assert len(set(texts.values())) > 2


def test_the_demo_colours_mscaps_words_by_a_gate_that_moves(page):
    with serve(find_model(ROOT / "models/mscap").load(), DemoConfig.host, None) as address:
        page.goto(address)
        page.locator("input[type=file]").set_input_files(PHOTO)
        expect(page.locator(".caption")).to_have_count(5, timeout=60_000)
        words = page.locator(".caption span").all()
        gates = [float(each.get_attribute("title").split()[1]) for each in words]
        assert min(gates) < 0.55 and max(gates) > 0.75
        assert len({each.get_attribute("style") for each in words}) > 5
