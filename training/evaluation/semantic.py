"""METEOR, SPICE and BERTScore. Each needs Java or a large download, and so may be unavailable."""

from __future__ import annotations

import os
import shutil
import subprocess  # nosec B404
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from ...core.errors import TrainingError, first_line
from .bootstrap import Score, mean_score
from .overlap import References, as_coco, plain

ROBERTA, ROBERTA_LAYERS = "FacebookAI/roberta-large", 17
ROBERTA_REVISION = "722cf37b1afa9454edce342e7895e588b6ff1d59"
ROBERTA_FILES = ("config.json", "tokenizer*.json", "vocab.json", "merges.txt", "model.safetensors")

Runs = Sequence[Sequence[str]]  # Several models' captions of the same images.


def semantic_scores(
    runs: Runs, references: References, *, download: bool, skip: Collection[str] = ()
) -> list[dict[str, Score | str]]:
    """Return each metric's score for each run, or why it has none. Runs share the slow start-up."""
    found: dict[str, Sequence[Score | str]] = {}
    for name in (name for name in METRICS if name not in skip):
        try:
            with _output_to_stderr():
                found[name] = METRICS[name](runs, references, download)
        except (TrainingError, ImportError, OSError, ValueError) as error:
            found[name] = [f"not available: {first_line(error)}."] * len(runs)
    return [{name: scores[run] for name, scores in found.items()} for run in range(len(runs))]


def _meteor(runs: Runs, references: References, _download: bool) -> list[Score]:
    from pycocoevalcap.meteor.meteor import Meteor

    _require_java()
    meteor = Meteor()
    try:
        results = [meteor.compute_score(*as_coco(captions, references)) for captions in runs]
    except (OSError, ValueError) as error:
        meteor.lock.release()  # Or its destructor waits for ever.
        raise TrainingError("Java stopped. METEOR needs a working Java and 2 GB.") from error
    return [mean_score(by_image, whole) for whole, by_image in results]


def _spice(runs: Runs, references: References, download: bool) -> list[Score]:
    from pycocoevalcap.spice import spice

    _require_java()
    if not (download or any(Path(spice.__file__).parent.glob("lib/stanford-corenlp*models.jar"))):
        raise TrainingError("Stanford CoreNLP 3.6 (400 MB) is not here. Add --download.")
    try:
        results = [
            spice.Spice().compute_score(*as_coco(captions, references))[1] for captions in runs
        ]
    except OSError as error:
        raise TrainingError(f"CoreNLP cannot be downloaded ({first_line(error)}).") from error
    except subprocess.CalledProcessError as error:
        raise TrainingError("SPICE stopped. It needs Java 8 to 14, and 8 GB.") from error
    return [mean_score([image["All"]["f"] for image in by_image]) for by_image in results]


def _bertscore(runs: Runs, references: References, download: bool) -> list[Score]:
    """Compute F1 against the closest reference, by roberta-large, rescaled as in the paper."""
    import bert_score
    from transformers import AutoTokenizer

    folder = _roberta(download)
    baseline = Path(bert_score.__file__).parent / "rescale_baseline/en/roberta-large.tsv"
    scorer = bert_score.BERTScorer(
        folder, ROBERTA_LAYERS, lang="en", rescale_with_baseline=True, baseline_path=str(baseline)
    )
    # bert_score asks for this space at each call, which transformers 5 ignores.
    scorer._tokenizer = AutoTokenizer.from_pretrained(folder, add_prefix_space=True)  # nosec B615
    reference_sets = [tuple(sorted({plain(text) or "." for text in texts})) for texts in references]
    pairs = [
        [(plain(text) or ".", texts) for text, texts in zip(captions, reference_sets)]
        for captions in runs
    ]
    distinct = list(dict.fromkeys(pair for run in pairs for pair in run))
    scores = scorer.score(*map(list, zip(*distinct)))[2]
    by_pair = dict(zip(distinct, scores.tolist()))
    return [mean_score([by_pair[pair] for pair in run]) for run in pairs]


def _roberta(download: bool) -> str:
    from huggingface_hub import snapshot_download

    try:
        return snapshot_download(
            ROBERTA,
            revision=ROBERTA_REVISION,
            allow_patterns=list(ROBERTA_FILES),
            local_files_only=not download,
        )
    except Exception as error:  # Its transports raise errors with no narrower base in common.
        cause = f"cannot be downloaded ({first_line(error)})" if download else "is not here"
        remedy = "Check the network." if download else "Add --download."
        raise TrainingError(f"roberta-large (1.4 GB) {cause}. {remedy}") from error


def _require_java() -> None:
    if not shutil.which("java"):
        raise TrainingError("it runs in Java, which is not on the PATH. Install Java.")


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Send what these libraries and their subprocesses print to standard error."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


METRICS: dict[str, Callable[[Runs, References, bool], list[Score]]] = {
    "METEOR": _meteor,
    "SPICE": _spice,
    "BERTScore": _bertscore,
}
