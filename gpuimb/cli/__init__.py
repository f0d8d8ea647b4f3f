"""The command line: files in and files out, with no statistics of its own."""

from gpuimb.cli.app import main

__all__ = ["main"]
