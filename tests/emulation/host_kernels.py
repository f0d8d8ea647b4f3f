"""Runs the CUDA source on the host."""


class RawModule:
    def __init__(self, code, *, options=()):
        raise NotImplementedError
