"""The space that every model with tags shares, and its query table."""

import hashlib
from pathlib import Path

import pytest
import torch
from tilescribe.models.folder import SHARED_SPACE, ModelFolder, bundled_names, find_query_table
from tilescribe.training.data.examples import Example
from tilescribe.training.space import query_rows
from tilescribe.training.space.projection import PROJECTION_FILE


def test_the_space_is_the_one_that_stored_layers_hold():
    assert hashlib.sha256(PROJECTION_FILE.read_bytes()).hexdigest()[:16] == "843eadb4d794fb2d"
    assert {ModelFolder.find(name).spec.embedding_space for name in bundled_names()} == {
        SHARED_SPACE
    }


@pytest.mark.parametrize(
    ("query", "near", "far"),
    [("arena", "stadium", "forest"), ("wind farm", "turbine", "farmland"), ("dam", "lake", "cars")],
)
def test_any_word_or_phrase_has_a_meaning(query, near, far):
    table = find_query_table(SHARED_SPACE)
    query, near, far = (table.meaning(text.split()) for text in (query, near, far))
    assert query @ near > query @ far + 0.2


@pytest.mark.slow
def test_what_captions_teach_carries_over_to_a_word_that_none_has(monkeypatch, tmp_path):
    torch.manual_seed(0)
    looks, texts = torch.eye(128)[:3], {word: torch.randn(768) for word in ("lava", "ice", "fog")}
    texts["magma"] = texts["lava"] + 0.3 * torch.randn(768)

    def embed(terms, _checkpoints):
        return torch.stack([texts.get(term, torch.randn(768)) for term in terms])

    monkeypatch.setattr(query_rows, "embed_texts", embed)
    monkeypatch.setattr(query_rows, "BATCH", 16)
    examples = [Example("", "train", Path(), "", (word,) * 10) for word in ("lava", "ice", "fog")]
    table = query_rows.build_shared_table(examples, looks, [*texts], tmp_path)
    lava, *others = looks.numpy() @ table.meaning(["magma"])
    assert lava > max(others) + 0.3
