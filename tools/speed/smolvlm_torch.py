"""Describe, then restyle, in `transformers`, with every choice in its favour.

It has no adapter, rules or beams. It decodes all rows in one batch, and stops at our captions' mean
length, as if a row that ended cost nothing more.
"""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean

import torch
from transformers import AutoModelForImageTextToText, logging

from mscap_tf import Caption
from mscap_tf.media.photos import read_photo
from mscap_tf.memory.encoder import square_picture
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.prompts import Prompts
from speed.latency import seconds


class Baseline:
    def __init__(self, base: Backbone) -> None:
        self._base, self._prompts = base, Prompts(base)
        logging.set_verbosity_error()  # It warns at each call that a length is given.
        self._model = AutoModelForImageTextToText.from_pretrained(base.folder)

    def choose_dtype(self, photo: Path, captions: Sequence[Caption]) -> None:
        """Without instructions for it, bfloat16 is many times slower."""
        dtypes = [torch.float32, *[torch.bfloat16] * torch.ops.mkldnn._is_mkldnn_bf16_supported()]
        times = {}
        for dtype in dtypes * 2:
            self._model.to(dtype)
            times[dtype] = seconds(lambda: self([photo], [captions]))
        self._model.to(min(times, key=times.__getitem__))

    @torch.inference_mode()
    def __call__(self, photos: Sequence[Path], captions: Sequence[Sequence[Caption]]) -> None:
        base, prompts = self._base, self._prompts
        holes = base.special("<image>") * base.sizes.photo_tokens
        ids = torch.tensor([*prompts.before_photo, *holes, *prompts.describe])
        embedded = self._model.get_input_embeddings()(ids).repeat(len(photos), 1, 1)
        for own, photo in zip(embedded, photos, strict=True):  # On a CPU a batch only costs memory.
            pixels = torch.tensor(
                square_picture([read_photo(photo)], base.sizes.image_size) / 127.5 - 1
            )
            pixels = pixels.to(own.dtype).permute(2, 0, 1)[None]
            seen = self._model.model.vision_model(pixels).last_hidden_state
            own[ids == holes[0]] = self._model.model.connector(seen)[0]
        self._generate([own[0] for own in captions], inputs_embeds=embedded)
        asks = [
            [*prompts.scene(own[0].text), 100, *prompts.after_kind, *prompts.voice(each.style)]
            for own in captions
            for each in own[1:]
        ]
        ids = torch.full([len(asks), round(mean(map(len, asks)))], 100)
        self._generate([each for own in captions for each in own[1:]], input_ids=ids)

    def _generate(self, captions: Sequence[Caption], **prompt: torch.Tensor) -> None:
        count = round(mean(len(self._prompts.answer(each.text)) for each in captions))
        self._model.generate(**prompt, min_new_tokens=count, max_new_tokens=count, do_sample=False)
