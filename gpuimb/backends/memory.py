"""Refuse at once what cannot fit."""

from gpuimb.backends.protocol import Backend

_NOT_WORTH_ASKING = 1 << 26


def format_bytes(size: float) -> str:
    power = min(5, max(0, (len(str(int(size))) - 1) // 3))
    return f"{size / 1000**power:,.1f} {('bytes', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


def require_memory(backend: Backend, size: float, what: str, advice: str) -> None:
    """Raise MemoryError unless `size` bytes are free on the backend's device."""
    if size > _NOT_WORTH_ASKING and size > (free := backend.free_memory()):
        place = "on the GPU" if backend.name == "gpu" else "in memory"
        raise MemoryError(f"{what} would need {format_bytes(size)}, and {format_bytes(free)} is free {place}. {advice}")
