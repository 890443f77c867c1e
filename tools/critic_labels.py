"""Usage: python tools/critic_labels.py --data_dir=D [--offer] [PHOTO...]

Prints the texts that the critic would weigh for each photo and that have no label yet, as lines of
experiments/critic/labels.tsv with ? for the grade. With --offer, SmolVLM first describes the photos
that it has not yet, into offers.jsonl. Photos go by their paths under D, and by default are those
that have labels.
"""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.media.photos import read_photo
from mscap_tf.memory import store
from mscap_tf.memory.encoder import square_picture
from mscap_tf.memory.labels import LEARNING, OFFERS_FILE, VALIDATION, read_labels
from mscap_tf.memory.matching import Matcher
from mscap_tf.memory.train import photo_features
from mscap_tf.support.files import experiments_dir
from mscap_tf.vlm.adapter import SHIPPED, read_adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.describer import CHECKED_SCENES, Describer
from mscap_tf.vlm.examples import CachedVision
from mscap_tf.vlm.runtime import open_runtime

FOLDER = experiments_dir() / "critic"


@dataclass(frozen=True)
class Options:
    """Where the photos are.

    Attributes:
        data_dir: The folder that has them.
        offer: Whether SmolVLM describes them.
    """

    data_dir: str = ""
    offer: bool = False


def main(arguments: Sequence[str]) -> int:
    options, photos = CommandLine(__doc__, Options).parse(arguments)
    memory, labels = store.read_memory(store.SHIPPED), read_labels(FOLDER)
    matcher, sentences = Matcher(memory.scenes, memory.weights), memory.scenes.sentences
    data, adapter = Path(options.data_dir), read_adapter(SHIPPED)
    backbone = Backbone(adapter.base)
    describer = Describer(backbone, adapter, open_runtime(backbone, adapter, "litert"))
    vision = CachedVision(backbone)
    for photo, features in photo_features(memory.siglip, data, photos or list(labels.grades)):
        near = matcher.nearby(features)
        if options.offer and photo not in labels.offers:
            scenes = [sentences[each] for each in matcher.match(near, CHECKED_SCENES).scenes]
            pixels = square_picture([read_photo(data / photo)], backbone.sizes.image_size)
            offer = describer.offer(describer.look(vision(pixels)), scenes)
            labels.offers[photo] = scenes, offer
            row = {"photo": photo, "scenes": scenes, "texts": offer.texts}
            for name in offer._fields[1:]:
                row[name] = np.float64(getattr(offer, name)).round(2).tolist()
            with (FOLDER / OFFERS_FILE).open("a") as file:
                print(json.dumps(row), file=file)
        texts = [sentences[each] for each in matcher.candidates(near)]
        if photo in labels.offers:
            texts += labels.offers[photo][1].texts
        split = VALIDATION if photo in labels.validation else LEARNING
        for text in dict.fromkeys(filter(None, texts)):
            if text not in labels.grades[photo]:
                print(photo, split, "?", text, sep="\t")
    return 0


if __name__ == "__main__":
    sys.exit(runner.run(main))
