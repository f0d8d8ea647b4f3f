"""`python -m gpuimb`."""

import sys

from gpuimb.cli import main

if __name__ == "__main__":
    sys.exit(main())
