"""`python -m fastproper`."""

import sys

from .cli.main import launch

if __name__ == "__main__":
    sys.exit(launch())
