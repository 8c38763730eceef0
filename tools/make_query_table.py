"""Makes the shared space's query table again: `make_query_table.py DATA GLOVE CHECKPOINTS`."""

from __future__ import annotations

import sys
from pathlib import Path

from tilescribe.models.folder import SHARED_SPACE, SPACES
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.word_vectors import WordVectors
from tilescribe.training.optim.device import choose_device
from tilescribe.training.space.projection import Projection
from tilescribe.training.space.query_rows import build_shared_table
from tilescribe.training.space.rarer_words import with_rarer_words
from tilescribe.training.stages.distillation import frozen_teacher

if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    data, glove, checkpoints = map(Path, sys.argv[1:])
    examples = [e for e in read_examples(data) if e.split == "train" and e.captions]
    _, embeddings = frozen_teacher(checkpoints, choose_device("auto")).grids(examples)
    images = Projection.load().of_images(embeddings)
    vectors = WordVectors.read(glove)
    table = build_shared_table(examples, images, vectors.words, checkpoints)
    with_rarer_words(table, vectors).save(SPACES / f"{SHARED_SPACE}.npz")
