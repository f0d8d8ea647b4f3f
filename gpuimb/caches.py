"""Where results that are slow to make, and safe to lose, are kept."""

from pathlib import Path


def cache_folder() -> Path:
    """The user's cache folder for gpuimb, such as ~/.cache/gpuimb. It may not exist yet."""
    from platformdirs import user_cache_path

    return user_cache_path("gpuimb", appauthor=False)
