"""The figures that `report` draws."""

from pathlib import Path

import pytest
from made import SAID
from tilescribe.cli.main import main
from tilescribe.models.folder import ModelFolder
from tilescribe.models.inference.captioner import LocalCaptioner
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.examples import load_pixels
from tilescribe.training.evaluation.figures import commonest_sentences


@pytest.mark.slow
def test_the_report_draws_the_data_and_the_captions(dataset, tmp_path, capfd, figures):
    command = ["report", f"--data={dataset}", "--split=test", f"-o{tmp_path / 'report'}"]
    assert not main([*command, "--model=efficientnet"])
    written = [Path(line) for line in capfd.readouterr().out.splitlines()]
    assert [file.name for file in written] == ["rsicd.png", "rsicd-captions.png"]
    assert all(file.read_bytes().startswith(b"\x89PNG") for file in written)
    assert "train: 14 captions, 2 distinct, 8 words" in figures["rsicd.png"]
    captioner = LocalCaptioner(ModelFolder.find())
    captioner.style = "rsicd"
    chips = load_pixels([one for one in read_examples(dataset) if one.split == "test"], 224)
    for one, reference in zip(captioner.describe(chips), [*SAID.values()] * 2):
        assert f"{reference}\n{one.caption}" in figures["rsicd-captions.png"]


@pytest.mark.slow
def test_the_papers_test_set_is_val(data):
    counts = commonest_sentences(read_examples(data / "rsicd")).values()
    assert [count["val"] for count in counts] == [52, 104, 75, 4]
