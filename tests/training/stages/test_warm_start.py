"""Where training starts: a finished model, or published weights."""

from dataclasses import replace

import pytest
import torch
from tilescribe.core.errors import TrainingError
from tilescribe.models.folder import Architecture, ModelFolder
from tilescribe.models.inference.weights import load_weights
from tilescribe.models.network.efficientnet import EfficientNetTrunk
from tilescribe.models.network.network import Network
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.word_vectors import WordVectors
from tilescribe.training.recipe import DecoderTraining, EncoderTraining, Recipe
from tilescribe.training.stages.decoder import copy_decoder
from tilescribe.training.stages.trainer import Trainer

RECIPE = Recipe(
    encoder_from="efficientnet",
    views=1,
    min_word_count=1,
    architecture=Architecture(input_px=64, hidden=8),
    finetune=EncoderTraining(steps=1, batch=2, learning_rate=1e-5, caption_weight=1.0),
    decoder=DecoderTraining(steps=1, batch=2),
)


@pytest.mark.slow
def test_training_goes_on_from_a_models_encoder_after_its_frozen_blocks(dataset, glove, tmp_path):
    words = WordVectors.read(glove)
    wide = replace(words, vectors=words.vectors.repeat(19, axis=1)[:, :300])
    recipe = replace(RECIPE, finetune=replace(RECIPE.finetune, frozen_blocks=2))
    trainer = Trainer(recipe, read_examples(dataset), wide, tmp_path, "cpu")
    trainer.run()
    ours, theirs = trainer.network.state_dict(), load_weights(ModelFolder.find("efficientnet"))

    def change(layer):
        name = f"encoder.backbone.net.{layer}"
        return (ours[name] - torch.as_tensor(theirs[name]).float()).abs().max()

    assert change("_conv_stem.weight") == change("_blocks.1._bn1.running_mean") == 0
    assert 0 < change("_blocks.2._project_conv.weight") < 1e-3


@pytest.mark.slow
def test_a_finished_encoder_does_not_fetch_its_start_again(dataset, glove, tmp_path, monkeypatch):
    fetched, recipe = [], replace(RECIPE, encoder_from="", imagenet=True)
    monkeypatch.setattr(EfficientNetTrunk, "load_pretrained", lambda _trunk: fetched.append(True))
    for _ in range(2):
        Trainer(recipe, read_examples(dataset), WordVectors.read(glove), tmp_path, "cpu").run()
    assert len(fetched) == 1


def test_an_encoder_that_does_not_fit_is_explained(dataset, glove, tmp_path):
    trainer = Trainer(RECIPE, read_examples(dataset), WordVectors.read(glove), tmp_path, "cpu")
    with pytest.raises(TrainingError, match="word vectors of 300 numbers"):
        trainer.run()


def test_a_decoder_goes_on_with_another_vocabulary():
    model = ModelFolder.find()
    spec = replace(model.spec, vocabulary=model.spec.vocabulary[:50])
    copy_decoder(model, network := Network(spec), spec)
    theirs = torch.tensor(load_weights(model)["decoder.lstm.weight_hh"])
    assert network.decoder.lstm.weight_hh.equal(theirs)


@pytest.mark.parametrize("part", ["styles", "tags"])
def test_a_decoder_that_does_not_fit_is_explained(part):
    model = ModelFolder.find()
    spec = replace(model.spec, **{part: getattr(model.spec, part)[:0:-1]})
    with pytest.raises(TrainingError, match="drop decoder_from"):
        copy_decoder(model, Network(spec), spec)
