# These change CuPy and its stand-in as they are imported, so they are only for a process of their own.
collect_ignore = ["null_runtime.py", "replay.py"]
