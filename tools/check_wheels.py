"""`make wheels`: checks that pip would find what set-up asks for, on every system and Python.

uv resolves each build as that system would, and downloads only metadata. It assumes glibc 2.28 and
macOS 13. PyTorch's own index, which has its CPU build for Linux, is not asked.
"""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tilescribe.core.errors import WorkerError
from tilescribe.models import builds
from tilescribe.models.devices import Gpu, Machine

SIZE_TOLERANCE = 1.5  # The factor by which a stated size may be off.
LINUX, CARD = "x86_64-manylinux_2_28", "a card"
MACHINES = [
    (LINUX, Machine("linux", "x86_64")),
    (LINUX, Machine("linux", "x86_64", Gpu(CARD, (8, 6), (13, 0)))),
    (LINUX, Machine("linux", "x86_64", Gpu(CARD, (8, 6), (12, 4)))),
    ("aarch64-manylinux_2_28", Machine("linux", "aarch64")),
    ("x86_64-pc-windows-msvc", Machine("win32", "x86_64")),
    ("x86_64-pc-windows-msvc", Machine("win32", "x86_64", Gpu(CARD))),
    ("x86_64-apple-darwin", Machine("darwin", "x86_64")),
    ("aarch64-apple-darwin", Machine("darwin", "aarch64", Gpu(CARD))),
]


def resolve(requirements: Sequence[str], target: str, minor: int) -> dict[str, int]:
    """Return the bytes of each package's wheel, by name and version. Exits if there is none."""
    uv = [Path(sys.executable).with_name("uv"), "pip", "compile", "-", "--format=pylock.toml"]
    wheels_only = ["--only-binary=:all:", "--no-binary=efficientnet-pytorch"]  # It is pure Python.
    where = [f"--python-platform={target}", f"--python-version=3.{minor}"]
    command = [*map(str, uv), "--quiet", f"--python={sys.executable}", *wheels_only, *where]
    text = "\n".join(requirements)
    done = subprocess.run(command, input=text, text=True, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        sys.exit(f"{target} has no wheels of {', '.join(requirements)} for Python 3.{minor}.")
    sizes = {}
    for package in done.stdout.split("[[packages]]")[1:]:
        name, version = re.findall(r'^(?:name|version) = "(.*)"', package, re.M)
        sizes[f"{name} {version}"] = int(re.findall(r"size = (\d+)", package)[-1])
    return sizes


def describe(sizes: dict[str, int], main: str, stated_mb: int) -> str:
    """Give the main package and the download's size, with a mark if the stated one is far off."""
    size_mb = sum(sizes.values()) / 1e6
    is_fair = stated_mb / SIZE_TOLERANCE < size_mb < stated_mb * SIZE_TOLERANCE
    name = next(name for name in sizes if name.startswith(main))
    return f"{name}, {size_mb:.0f} MB" + ("" if is_fair else f" (WRONG: we say {stated_mb})")


def main() -> None:
    """Print a line for each system, build and Python."""
    lines = []
    for target, machine in MACHINES:
        build = builds.gpu_build(machine) if machine.gpu else builds.CPU
        for minor in builds.pythons_for(build, machine):
            wanted = builds.requirements(build, machine)
            sizes = resolve(wanted, target, minor)
            line = f"{target} 3.{minor}: {describe(sizes, 'onnxruntime', build.download_mb)}"
            more = [*wanted, builds.HUB]
            with suppress(WorkerError):
                torch = builds.torch_for(build, machine)
                more += [torch.requirement, *builds.TEACHING]
            added = resolve(more, target, minor).items() - sizes.items()
            if builds.TEACHING[0] in more and not torch.index_url:
                line += f"; {describe(dict(added), 'torch', torch.download_mb)}"
            print(line, flush=True)
            lines.append(line)
    sys.exit("Correct the sizes in models/builds.py." if "WRONG" in "".join(lines) else 0)


if __name__ == "__main__":
    main()
