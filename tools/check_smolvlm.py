"""Usage: python tools/check_smolvlm.py PHOTO...

Compares the Keras SmolVLM's logits with those of `transformers`, which needs the `benchmark` extra.
The adapter is switched off, and both continue the describing prompt with the same words.
"""

import sys
from collections.abc import Sequence

import numpy as np

from mscap_tf.cli import runner
from mscap_tf.errors import InputError
from mscap_tf.media.photos import read_photo
from mscap_tf.memory.encoder import square_picture
from mscap_tf.vlm.adapter import GENERAL, SHIPPED, read_adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.prompts import Prompts
from mscap_tf.vlm.runtime import open_runtime
from mscap_tf.vlm.search import ROOT, Tree

_TOKENS = 10
_TOLERANCE = 1e-2


def main(arguments: Sequence[str]) -> int:
    if not arguments or arguments[0].startswith("-"):
        raise InputError(str(__doc__).partition("\n")[0])
    import torch
    from transformers import AutoModelForImageTextToText, logging

    logging.set_verbosity_error()
    adapter = read_adapter(SHIPPED)
    base = Backbone(adapter.base)
    prompts, theirs = Prompts(base), AutoModelForImageTextToText.from_pretrained(base.folder)
    theirs, worst = theirs.float(), {"keras": 0.0, "litert": 0.0}
    runtimes = {name: open_runtime(base, adapter, name) for name in worst}
    same = dict.fromkeys(worst, 0)
    holes = base.special("<image>") * base.sizes.photo_tokens
    for path in arguments:
        pixels = square_picture([read_photo(path)], base.sizes.image_size)
        result = theirs.generate(
            input_ids=torch.tensor([[*prompts.before_photo, *holes, *prompts.describe]]),
            pixel_values=torch.tensor(pixels / 127.5 - 1).float().permute(2, 0, 1)[None, None],
            max_new_tokens=_TOKENS,
            min_new_tokens=_TOKENS,
            output_logits=True,
            return_dict_in_generate=True,
        )
        for name, runtime in runtimes.items():
            tree = Tree(base, runtime, {GENERAL: adapter.s[GENERAL]})
            parts = prompts.before_photo, runtime.see(pixels), prompts.describe
            node = tree.read(ROOT, *((part, None) for part in parts))
            for logits, token in zip(result.logits, result.sequences[0, -_TOKENS:], strict=True):
                expected = logits[0].log_softmax(-1).numpy()
                worst[name] = max(worst[name], np.abs(node.log_probabilities - expected).max())
                same[name] += node.log_probabilities.argmax() == expected.argmax()
                node = tree.read(node, ([int(token)], None))
    for name, difference in worst.items():
        print(
            f"{name}: log-probabilities differ by at most {difference:.2g}; the best token is the "
            f"same {same[name]} times in {_TOKENS * len(arguments)}"
        )
    return int(worst["keras"] > _TOLERANCE)


if __name__ == "__main__":
    sys.exit(runner.run(main))
