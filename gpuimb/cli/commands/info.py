"""`gpuimb info`."""

from gpuimb.cli.console import say


def info() -> None:
    """Show whether a GPU can be used, and the versions of the libraries."""
    from gpuimb.backends import describe_devices

    found = describe_devices()
    rows = {"backend": found["backend"], "device": found["device"], "free memory": f"{found['memory'] / 1e9:,.1f} GB"}
    if found["reason"]:
        rows["no GPU"] = found["reason"]
    rows |= found["versions"]
    width = max(map(len, rows)) + 2
    say("\n".join(f"{name:<{width}}{value}" for name, value in rows.items()))
