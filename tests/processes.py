"""Running the package in other processes."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

# The interpreter's folder holds the fastproper and mpiexec commands.
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def start(command, folder=None, **environment):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=folder, env=ENVIRONMENT | environment, process_group=0, **pipes)


def finish(process, status=0):
    """Standard output and error, once the process has ended with this status."""
    try:
        output, errors = process.communicate(timeout=240)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == status, errors
    return output, errors


def python(code):
    return [sys.executable, "-c", textwrap.dedent(code)]
