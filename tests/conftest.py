import json

import numpy as np
import pytest
from commands import HEADER, ROWS, write

from fastproper.cli.main import main


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in a scratch folder. Gives its JSON summary, or its message if `status` is not 0."""
    monkeypatch.chdir(tmp_path)
    write([HEADER, *ROWS])

    def run(command, status=0):
        assert main([*command.split(), "--json"]) == status, capsys.readouterr().err
        output = capsys.readouterr()
        return output.err if status else json.loads(output.out)

    return run
