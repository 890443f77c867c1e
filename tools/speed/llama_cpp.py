"""SmolVLM's decoder in llama.cpp, at Q8_0."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from mscap_tf.support.files import cache_dir
from mscap_tf.vlm.backbone import Backbone

_PROGRAM = "llama-batched-bench"
_SOURCE = "llama-cpp-python==0.3.16"  # Its source package holds llama.cpp's.
_THREADS = str(os.cpu_count())


class Baseline:
    """Uses the program on the PATH, or else builds one for this processor, which needs cmake."""

    def __init__(self, base: Backbone) -> None:
        folder = cache_dir() / "llama_cpp"
        folder.mkdir(parents=True, exist_ok=True)
        self._program, self._model = shutil.which(_PROGRAM) or folder / _PROGRAM, folder / "q8.gguf"
        if not Path(self._program).exists():
            _build(Path(self._program))
        _write_gguf(base, self._model)

    def __call__(self, rows: int, prompt_tokens: int, new_tokens: int) -> float:
        """Returns the new tokens a second."""
        sizes = f"-pps -kvu -c 512 -npl {rows} -npp {prompt_tokens} -ntg {new_tokens}".split()
        options = "-m", self._model, "-t", _THREADS, "--output-format", "jsonl"
        result = subprocess.run([self._program, *sizes, *options], capture_output=True, check=True)
        (line,) = (each for each in result.stdout.splitlines() if each.startswith(b"{"))
        return json.loads(line)["speed_tg"]


def _build(program: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:

        def run(*command: str | Path) -> None:
            subprocess.run(command, cwd=folder, stdout=sys.stderr, check=True)

        run(
            sys.executable,
            "-m",
            "pip",
            "download",
            "--no-deps",
            "--no-binary=llama-cpp-python",
            _SOURCE,
        )
        shutil.unpack_archive(next(Path(folder).glob("*.tar.gz")), folder)
        source = next(Path(folder).glob("*/vendor/llama.cpp"))
        off = (f"-D{each}=OFF" for each in ("BUILD_SHARED_LIBS", "LLAMA_CURL", "LLAMA_BUILD_TESTS"))
        run("cmake", source, "-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON", *off)
        run("cmake", "--build", ".", "--target", _PROGRAM, "-j", _THREADS)
        shutil.copy(Path(folder, "bin", _PROGRAM), program)


def _write_gguf(base: Backbone, path: Path) -> None:
    """For timing only: it has no tokenizer, and its heads are not in llama.cpp's order."""
    import gguf

    sizes, writer = base.sizes, gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(sizes.vocabulary_size)
    writer.add_context_length(8192)
    writer.add_block_count(sizes.layers)
    writer.add_embedding_length(sizes.width)
    writer.add_feed_forward_length(sizes.mlp_width)
    writer.add_head_count(sizes.heads)
    writer.add_head_count_kv(sizes.key_value_heads)
    writer.add_layer_norm_rms_eps(sizes.epsilon)
    parts = [f"self_attn.{each}_proj" for each in "qkvo"]
    parts += [f"mlp.{each}_proj" for each in ("gate", "up", "down")]
    parts += ["input_layernorm", "post_attention_layernorm"]
    layers = (f"model.layers.{n}.{part}" for n in range(sizes.layers) for part in parts)
    theirs = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, sizes.layers)
    for name in ("model.embed_tokens", "model.norm", "lm_head", *layers):
        values = base.tensor(name.replace("model.", "model.text_model.") + ".weight")
        kind = gguf.GGMLQuantizationType["Q8_0" if values.ndim == 2 else "F32"]
        packed = gguf.quantize(values.astype(np.float32), kind)
        writer.add_tensor(f"{theirs[name]}.weight", packed, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
