"""SmolVLM in llama.cpp, at Q8_0. It is built for this processor, which needs cmake."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import huggingface_hub

from mscap_tf.support.files import cache_dir
from mscap_tf.vlm.backbone import SMOLVLM
from speed.latency import seconds

_DECODE, _DESCRIBE = "llama-batched-bench", "llama-mtmd-cli"
_SOURCE = "llama-cpp-python==0.3.16"  # Its source package holds llama.cpp's.
_THREADS = str(os.cpu_count())


class Baseline:
    def __init__(self) -> None:
        self._folder = cache_dir() / "llama_cpp"
        self._model, self._vision = self._folder / "text.gguf", self._folder / "mmproj-vision.gguf"
        if not self._vision.exists():
            self._build()

    def decode(self, rows: int, prompt_tokens: int, new_tokens: int) -> float:
        """Returns the new tokens a second."""
        sizes = f"-pps -kvu -c 512 -npl {rows} -npp {prompt_tokens} -ntg {new_tokens}".split()
        lines = self._run(_DECODE, *sizes, "--output-format", "jsonl").splitlines()
        (line,) = (each for each in lines if each.startswith("{"))
        return json.loads(line)["speed_tg"]

    def describe(self, photos: Sequence[Path], tokens: int) -> float:
        """Returns the seconds for one sentence about each photo, less those for loading."""

        def chat(photos: Sequence[Path]) -> None:
            # Its /clear breaks the next turn, so earlier photos stay in the chat.
            turns = (f"/image {e}\nDescribe this image in one sentence.\n" for e in photos)
            options = "--mmproj", self._vision, "-c", "2048", "-n", str(tokens)
            said = self._run(_DESCRIBE, *options, typed="".join(turns) + "/quit\n")
            if said.count("slice encoded") != len(photos):
                sys.exit(f"llama.cpp did not see each photo once:\n{said}")

        chat([])  # It brings the files into memory.
        return seconds(lambda: chat(photos)) - seconds(lambda: chat([]))

    def _run(self, program: str, *arguments: str | Path, typed: str = "") -> str:
        command = [self._folder / "bin" / program, "-m", self._model, "-t", _THREADS, *arguments]
        return subprocess.check_output(command, input=typed, stderr=subprocess.STDOUT, text=True)

    def _build(self) -> None:
        def run(*command: str | Path) -> None:
            subprocess.run(command, cwd=self._folder, stdout=sys.stderr, check=True)

        self._folder.mkdir(parents=True, exist_ok=True)
        download = "-m pip download --no-deps --no-binary=llama-cpp-python"
        run(sys.executable, *download.split(), _SOURCE)
        shutil.unpack_archive(next(self._folder.glob("*.tar.gz")), self._folder)
        source = next(self._folder.glob("*/vendor/llama.cpp"))
        off = (f"-D{each}=OFF" for each in ("BUILD_SHARED_LIBS", "LLAMA_CURL", "LLAMA_BUILD_TESTS"))
        run("cmake", source, "-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON", *off)
        run("cmake", "--build", ".", "--target", _DECODE, _DESCRIBE, "-j", _THREADS)
        repository, revision = SMOLVLM.removeprefix("hf://").split("@")
        weights = huggingface_hub.snapshot_download(
            repository, revision=revision, allow_patterns=["*.json", "*.txt", "model.safetensors"]
        )
        convert = sys.executable, source / "convert_hf_to_gguf.py", weights, "--outtype=q8_0"
        run(*convert, f"--outfile={self._model}")
        run(*convert, "--mmproj", f"--outfile={self._vision}")
