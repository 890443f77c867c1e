"""The two Java programs inside pycocoevalcap: the PTB tokenizer and METEOR.

Its own wrappers write inside site-packages, give captions to the wrong photos after an unusual
line break, and fail under a comma-decimal locale. These run the same jars with the same options.
"""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import Self

from pycocoevalcap.meteor import meteor
from pycocoevalcap.tokenizer import ptbtokenizer

from mscap_tf.evaluation.words import Words

_JAVA = ("java", "-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8")
_PTB_JAR = Path(ptbtokenizer.__file__).with_name(ptbtokenizer.STANFORD_CORENLP_3_4_1_JAR)
_METEOR_JAR = Path(meteor.__file__).with_name(meteor.METEOR_JAR)


class JavaError(Exception):
    """Java is missing or did not finish. The message says which."""


def ptb_tokenize(texts: Sequence[str]) -> list[Words]:
    """Returns the lower-case words of each text, without punctuation."""
    # Only "\n" may end a line, and "|||" separates METEOR's fields.
    lines = "".join(" ".join(text.replace("|", " ").split()) + "\n" for text in texts)
    program = ("-cp", str(_PTB_JAR), "edu.stanford.nlp.process.PTBTokenizer")
    try:
        finished = subprocess.run(
            [*_JAVA, *program, "-preserveLines", "-lowerCase"],
            input=lines.encode("utf-8", "replace"),
            capture_output=True,
            check=False,
        )
    except OSError as error:
        raise JavaError("Java was not found") from error
    tokenized = finished.stdout.decode("utf-8", "replace").splitlines()
    if finished.returncode or len(tokenized) != len(texts):
        raise JavaError(f"Java's PTB tokenizer failed ({_first_line(finished.stderr)})")
    # Split at spaces only: a no-break space holds "1 1/2" together.
    return [
        tuple(word for word in line.split(" ") if word and word not in ptbtokenizer.PUNCTUATIONS)
        for line in tokenized
    ]


class Meteor:
    """METEOR 1.5, as a context manager: it takes 10 s and 1.2 GB to start, so reuse it."""

    def __enter__(self) -> Self:
        self._errors = tempfile.TemporaryFile()
        options = ("-", "-", "-stdio", "-l", "en", "-norm")
        self._process = subprocess.Popen(
            [*_JAVA, "-Xmx2G", "-jar", str(_METEOR_JAR), *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
        )
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self._process.kill()
        self._process.communicate()
        self._errors.close()

    def score(self, captions: Sequence[Words], references: Sequence[Sequence[Words]]) -> float:
        """Returns the corpus score, from 0 to 100, of text from `ptb_tokenize`."""
        statistics = [
            self._ask(["SCORE", *map(" ".join, [*theirs, caption])], answers=1)
            for caption, theirs in zip(captions, references, strict=True)
        ]
        # One answer for each caption, then the corpus's.
        return 100 * float(self._ask(["EVAL", *statistics], answers=len(statistics) + 1))

    def _ask(self, fields: Sequence[str], answers: int) -> str:
        """Sends one request and returns the last line of the reply."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        try:
            requests.write(f"{' ||| '.join(fields)}\n".encode())
            requests.flush()
            reply = [replies.readline() for _ in range(answers)][-1]
        except OSError:
            reply = b""
        if not reply:
            self._errors.seek(0)
            raise JavaError(f"it stopped ({_first_line(self._errors.read())})")
        return reply.decode().strip()


def _first_line(output: bytes) -> str:
    return output.decode("utf-8", "replace").strip().partition("\n")[0] or "no message"
