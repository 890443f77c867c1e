"""Word overlap with human captions: BLEU, METEOR, ROUGE-L and CIDEr, each x100.

METEOR and the PTB tokenizer are Java programs inside pycocoevalcap. Its own wrappers write inside
site-packages, give captions to the wrong photos after an unusual line break, and fail under a
comma-decimal locale. So we run the same jars ourselves, with the same options.
"""

import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from types import TracebackType
from typing import Any, Self

import numpy as np
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor import meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer import ptbtokenizer

from mscap_tf.evaluation.words import Words, split_words

RESAMPLES = 10_000
_SEED = 0

_JAVA = ("java", "-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8")
_PTB_JAR = Path(ptbtokenizer.__file__).with_name(ptbtokenizer.STANFORD_CORENLP_3_4_1_JAR)
_METEOR_JAR = Path(meteor.__file__).with_name(meteor.METEOR_JAR)

Captions = Mapping[str, str]
"""Photo id -> text."""
References = Mapping[str, Sequence[str]]
"""Photo id -> one or more texts."""


def cider(
    captions: Mapping[str, Words], references: Mapping[str, Sequence[Words]]
) -> dict[str, float]:
    """Scores each photo that has both, from 0 to 1000. Words are weighed over all references."""
    if not any(words for own in references.values() for words in own):
        return dict.fromkeys(captions.keys() & references.keys(), 0.0)
    _, scores = Cider().compute_score(
        {photo: list(map(" ".join, own)) for photo, own in references.items()},
        {photo: [" ".join(captions.get(photo, ()))] for photo in references},
    )
    scored = zip(references, scores.tolist(), strict=True)
    return {photo: 100 * score for photo, score in scored if photo in captions}


def resampled_means(values: Iterable[float]) -> np.ndarray:
    """Returns the means of `RESAMPLES` draws with replacement, one value being one photo."""
    sample = np.fromiter(values, float)
    random = np.random.default_rng(_SEED)
    return np.array([random.choice(sample, len(sample)).mean() for _ in range(RESAMPLES)])


def interval(means: np.ndarray) -> list[float]:
    """Returns the middle 95% of resampled means."""
    return np.percentile(means, [2.5, 97.5]).tolist()


def derangement(photo_ids: Sequence[str]) -> dict[str, str]:
    """Pairs each of two or more photos with another one, using each once."""
    cycle = [photo_ids[i] for i in np.random.default_rng(_SEED).permutation(len(photo_ids))]
    return dict(zip(cycle, cycle[1:] + cycle[:1], strict=True))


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


class Overlap:
    """Scores captions against references, over the photos that have both.

    Args:
        texts: Every caption and reference that will be scored, so that Java starts once.

    Attributes:
        java_problem: Why the package's own tokenizer stood in for PTB's, or None.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        distinct = sorted(set(texts))
        self.java_problem: str | None = None
        try:
            words = ptb_tokenize(distinct)
        except JavaError as error:
            self.java_problem = str(error)
            words = split_words(distinct)
        self._words = dict(zip(distinct, words, strict=True))

    def reference_columns(self, captions: Captions, references: References) -> dict[str, Any]:
        """Returns BLEU, ROUGE-L and CIDEr, or nothing if no photo has references."""
        ours, theirs = self._pair(captions, references)
        if not ours:
            return {}
        candidates = {id_: [" ".join(words)] for id_, words in ours.items()}
        truths = {id_: [" ".join(words) for words in texts] for id_, texts in theirs.items()}
        bleu, _ = Bleu(4).compute_score(truths, candidates, verbose=0)
        rouge, _ = Rouge().compute_score(truths, candidates)
        scores = cider(ours, theirs).values()
        return {
            **{f"bleu{order}": 100 * score for order, score in enumerate(bleu, start=1)},
            "rouge_l": 100 * float(rouge),
            "cider": fmean(scores),
            "cider_interval": interval(resampled_means(scores)),
        }

    def content_columns(self, captions: Captions, factual: References) -> dict[str, float]:
        """Returns CIDEr against each photo's own factual captions, and against another's."""
        ours, theirs = self._pair(captions, factual)
        variants = {"content": ours} if ours else {}
        if len(ours) > 1:
            other = derangement(list(ours))
            variants["content_shuffled"] = {other[id_]: words for id_, words in ours.items()}
        return {name: fmean(cider(texts, theirs).values()) for name, texts in variants.items()}

    def meteor(self, scorer: Meteor, captions: Captions, references: References) -> float | None:
        ours, theirs = self._pair(captions, references)
        return scorer.score(list(ours.values()), list(theirs.values())) if ours else None

    def _pair(
        self, captions: Captions, references: References
    ) -> tuple[dict[str, Words], dict[str, list[Words]]]:
        photo_ids = [photo_id for photo_id in captions if references.get(photo_id)]
        return (
            {id_: self._words[captions[id_]] for id_ in photo_ids},
            {id_: [self._words[text] for text in references[id_]] for id_ in photo_ids},
        )
