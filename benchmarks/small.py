"""The jobs of `peers`, at 1,000 rows, where overheads decide."""

from benchmarks import peers


def main():
    peers.main(small=True)
