"""A GPU that gives way to the CPU during a job is reported."""

from contextlib import nullcontext

from made import FakeCaptioner, Recorder
from tilescribe.core.captioning.captioner import Hardware
from tilescribe.core.jobs.describe import describe


class FailingGpu(FakeCaptioner):
    def describe(self, chips):
        if not self.chips:
            self.device = "the CPU"
            self.notices.append("The GPU gave NaN.")
        return super().describe(chips)


def test_a_run_names_the_device_that_it_ended_on_and_why(caption, raster):
    run = caption(raster, captioner=FailingGpu())
    assert (run.summary.device, run.notices.count("The GPU gave NaN.")) == ("the CPU", 1)


def test_so_does_describing(backend, raster, monkeypatch):
    captioner, feedback = FailingGpu(), Recorder()
    monkeypatch.setattr(backend, "start_captioner", lambda *_: nullcontext(captioner))
    said = list(describe(backend, [raster] * 3, captioner, Hardware(), feedback))
    assert (said[0].device, feedback.notices) == ("the CPU", ["The GPU gave NaN."])
