"""Runs detect-secrets on the ZIP, as the plugin repository does.

It takes checksums and revisions for secrets. `.secrets.baseline` lists those that are known to be
none, and `--accept` writes that file anew, as after a change of model.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from make_zip import ROOT, build

BASELINE = ROOT / ".secrets.baseline"


def findings(report: dict[str, Any]) -> dict[tuple[str, str], str]:
    """Describe each finding, under a key that stays when its line moves."""
    return {
        (file, found["hashed_secret"]): f"{file}:{found['line_number']}: {found['type']}"
        for file, results in report["results"].items()
        for found in results
    }


def main() -> None:
    """Fail on any finding that the baseline lacks."""
    scan = [str(Path(sys.executable).with_name("detect-secrets")), "scan", "--all-files"]
    with tempfile.TemporaryDirectory() as folder:
        with ZipFile(build(Path(folder))) as archive:
            archive.extractall(folder)
        options = ["--no-verify", "--exclude-files", r"\.secrets\.baseline", "tilescribe"]
        text = subprocess.check_output([*scan, *options], cwd=folder, text=True)
    known = findings(json.loads(BASELINE.read_bytes()))
    new = [line for key, line in findings(json.loads(text)).items() if key not in known]
    print(*new, sep="\n", end="\n" * bool(new))
    if "--accept" in sys.argv:
        BASELINE.write_text(text, "utf-8")
    elif new:
        sys.exit(
            "If these are only checksums, run: .venv/bin/python tools/check_secrets.py --accept"
        )


if __name__ == "__main__":
    main()
