"""The batched search against equation 9, written out plainly."""

import pytest
import torch
from tilescribe.models.folder import BOS, BOS_ID, EOS, EOS_ID, Architecture, Decoding, ModelSpec
from tilescribe.models.inference.decoding import decode
from tilescribe.models.network.beam import BeamStep
from tilescribe.models.network.decoder import AttentionLstm, Prompt
from tilescribe.models.network.encoder import Features
from tilescribe.models.network.network import DECODERS
from tilescribe.models.state import BeamState
from torch.nn import functional as F

WORDS = [BOS, EOS, *"abcdef"]
STOP = WORDS.index("a")


def prompt(count):
    return Prompt(*torch.zeros(2, count, dtype=torch.long))


def plain_search(decoder, features, rules):
    vectors, beams = decoder.word_vectors, [(0.0, [BOS_ID])]
    for length in range(rules.max_words + 1):
        longer = [beam for beam in beams if beam[1][-1] == EOS_ID]
        for cost, said in (beam for beam in beams if beam[1][-1] != EOS_ID):
            guess = decoder(features, prompt(1), torch.tensor([said]), [1] * len(said))[0, -1]
            for word in range(EOS_ID, len(WORDS)):
                may_end = length >= rules.min_words or said[-1] in rules.early_endings
                allowed = may_end if word == EOS_ID else length < rules.max_words
                echo = (said[-1], word) in zip(said, said[1:]) and STOP not in (said[-1], word)
                if allowed and word not in said[-2:] and not (echo and rules.no_echoes):
                    mean = vectors[[*said[1:], word]].mean(0)
                    by_word = (guess - vectors[word]).square().sum() / 2
                    by_image = (mean - features.image[0]).square().sum() / 2
                    longer.append(
                        (cost + by_word.lerp(by_image, rules.image_weight), [*said, word])
                    )
        beams = sorted(longer)[: rules.beams]
    return [WORDS[word] for word in beams[0][1][1:-1]]


@pytest.mark.parametrize("family", ["attention", "lstm", "adaptive", "up-down", "transformer"])
@torch.no_grad()
def test_teacher_forcing_equals_stepping(family):
    torch.manual_seed(0)
    spec = ModelSpec("", Architecture(hidden=16, word_dim=8), Decoding(), WORDS, ["s"], "s", [], [])
    decoder, words, batch_sizes = (
        DECODERS[family](spec, 4, 4).eval(),
        torch.randint(8, (20, 3)),
        [20, 18, 3],
    )
    decoder.word_vectors.normal_()
    features = Features(torch.randn(20, 5, 4), torch.randn(20, 4), torch.randn(20, 8))
    forced, (regions, *state) = (
        decoder(features, prompt(20), words, batch_sizes),
        decoder.start(features, prompt(20)),
    )
    for place, count in enumerate(batch_sizes):
        state = decoder.advance(regions, words[:, None, : place + 1], *state)
        assert torch.allclose(
            decoder.predict(state[0])[:count, 0], forced[:count, place], atol=1e-5
        )


@pytest.mark.parametrize(
    "rules",
    [
        Decoding(3, 0.3, 3, 7),
        Decoding(1, 0.0, 2, 7),
        Decoding(2, 0.1, 9, 11, no_echoes=True, early_endings=[3]),
    ],
    ids=["beam", "greedy", "strict"],
)
@pytest.mark.parametrize("steps_unchecked", [1, 5])
@torch.no_grad()
def test_the_search_finds_what_the_equation_says(rules, steps_unchecked):
    torch.manual_seed(0)
    spec = ModelSpec("", Architecture(hidden=16, word_dim=8), rules, WORDS, ["s"], "s", [], [])
    decoder = AttentionLstm(spec, 4, 4).eval()
    decoder.word_vectors[1:] = F.normalize(torch.randn(len(WORDS) - 1, 8))
    decoder.output.weight *= 20
    features = Features(torch.randn(6, 5, 4), torch.randn(6, 4), F.normalize(torch.randn(6, 8)))
    regions, hidden, cell = decoder.start(features, prompt(6))
    empty = torch.full((6, 1, 1), BOS_ID), torch.zeros(6, 1), torch.zeros(6, 1, 8)
    state = BeamState(regions, features.image, *empty, hidden, cell)
    found = decode(BeamStep(decoder, rules), state, spec, steps_unchecked)
    singles = [Features(*(part[n : n + 1] for part in features)) for n in range(6)]
    assert found == [plain_search(decoder, one, rules) for one in singles]
    assert len(set(map(tuple, found))) > 2
