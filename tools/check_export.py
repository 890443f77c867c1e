"""Usage: python tools/check_export.py [--model_dir=M] [--libtensorflow=PREFIX] PHOTO...

Exports a copy of the model and deletes the copy. Then it compares the command's captions with the
export's, in a process that imports only TensorFlow, and through the C++ loader.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.families import find_model
from mscap_tf.support.backend import load_tensorflow

_ONLY_TENSORFLOW = """
import sys
sys.modules["mscap_tf"] = sys.modules["tensorflow_text"] = None
import tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
photos = tf.stack([tf.io.read_file(path) for path in sys.argv[2:]])
for text in model.signatures["all_styles"](image_bytes=photos)["captions"].numpy().flat:
    print(text.decode())
"""


@dataclass(frozen=True)
class Options:
    """What to check.

    Attributes:
        model_dir: A model folder, or a built-in model.
        libtensorflow: A folder with include/ and lib/, as made by `micromamba create -p PREFIX -c
            conda-forge 'libtensorflow=*=cpu*'`. It needs g++. Without it, only Python is checked.
    """

    model_dir: str = "smolvlm"
    libtensorflow: str = ""


def main(arguments: Sequence[str]) -> int:
    options, photos = CommandLine(__doc__, Options).parse(arguments)
    source, python = find_model(options.model_dir).folder, sys.executable
    rows = _lines(
        python,
        "-m",
        "mscap_tf.caption",
        f"--model_dir={source}",
        "--format=jsonl",
        "--runtime=keras",
        *photos,
    )
    expected = [json.loads(row)["caption"] for row in rows]
    with tempfile.TemporaryDirectory() as scratch:
        copy, export = Path(scratch, "model"), Path(scratch, "1")
        shutil.copytree(source, copy, ignore=shutil.ignore_patterns("checkpoints"))
        _lines(python, "-m", "mscap_tf.export", f"--model_dir={copy}", f"--export_dir={scratch}")
        shutil.rmtree(copy)
        size = sum(path.stat().st_size for path in export.rglob("*"))
        print(f"The export has {size / 1e6:.0f} MB.")
        served = {"Python": _lines(python, "-c", _ONLY_TENSORFLOW, export, *photos)}
        if options.libtensorflow:
            served["C++"] = _through_cpp(Path(options.libtensorflow).absolute(), export, photos)
    for name, captions in served.items():
        different = [pair for pair in zip(expected, captions, strict=True) if pair[0] != pair[1]]
        print(f"{name}: {len(expected) - len(different)} of {len(expected)} captions are the same.")
        for pair in different:
            print("  command: {}\n  export:  {}".format(*pair))
    return int(any(captions != expected for captions in served.values()))


def _through_cpp(prefix: Path, export: Path, photos: Sequence[str]) -> list[str]:
    load_tensorflow()
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    [graph] = SavedModel.FromString((export / "saved_model.pb").read_bytes()).meta_graphs
    signature, program = graph.signature_def["all_styles"], export.with_name("check_export")
    _lines(
        "g++",
        Path(__file__).with_suffix(".cc"),
        f"-o{program}",
        f"-I{prefix}/include",
        f"-L{prefix}/lib",
        f"-Wl,-rpath,{prefix}/lib",
        "-ltensorflow",
        "-ltensorflow_framework",
    )
    tensors = signature.inputs["image_bytes"].name, signature.outputs["captions"].name
    return _lines(program, export, *tensors, *photos)


def _lines(*command: str | Path) -> list[str]:
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout.splitlines()


if __name__ == "__main__":
    sys.exit(runner.run(main))
