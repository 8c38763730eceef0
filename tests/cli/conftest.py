import pytest
from tilescribe.cli.main import main


@pytest.fixture
def tilescribe(capfd):
    """Runs a command, and returns its status, its output and its errors."""

    def run(*arguments):
        return main([str(argument) for argument in arguments]), *capfd.readouterr()

    return run
