"""The word lists, in Python and in a served graph."""

import pytest
import tensorflow as tf

from mscap_tf.data.words import has
from mscap_tf.memory import served, tact

CASES = {
    "CHILD_NAMED": (
        "Mia, 14|Tom (9)|Ava turns 7 today|our 12-year-old|Sam's 16th birthday|my son|aged 3",
        "Mia, 24|Tom's 40th birthday|Paris, 2019|Route 66|a baby elephant|at sunset",
    ),
    "SORROW_TOLD": (
        "who died yesterday|my late mum|RIP Rex|Gran's funeral|third week of chemo|the earthquake",
        "my late snack|the Dead Sea|a hilly walk|gravel bike|Illinois|Spanish hospitality",
    ),
    "FLIRTING": ("a flirty barista|Seductive|a Tinder bio|romantic", "a pirate|a lustrous poet"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_list_finds_its_cases_and_no_others(name):
    pattern = getattr(tact, name)
    for texts, expected in zip(CASES[name], (True, False), strict=True):
        for text in texts.split("|"):
            assert has(text, pattern) == served.has(tf.constant(text), pattern) == expected, text
