"""Lets `python -m tilescribe.cli` stand in for the command."""

import sys

from .main import main

sys.exit(main())
