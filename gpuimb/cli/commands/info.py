"""`gpuimb info`."""

from gpuimb.cli.console import say


def info(*, self_test: bool = False) -> None:
    """Show whether a GPU can be used, and the versions of the libraries.

    Parameters
    ----------
    self_test
        Also run each kind of job on each device, check the answers and time them. The exit status is 1 on a fault.
    """
    from gpuimb.backends import describe_devices

    found = describe_devices()
    rows = {"backend": found["backend"], "device": found["device"], "free memory": f"{found['memory'] / 1e9:,.1f} GB"}
    if found["reason"]:
        rows["no GPU" if found["backend"] == "cpu" else "GPU fault"] = found["reason"]
    rows |= found["versions"]
    width = max(map(len, rows)) + 2
    say("\n".join(f"{name:<{width}}{value}" for name, value in rows.items()))
    if self_test:
        _print_self_test()


def _print_self_test() -> None:
    from gpuimb.self_test import JOB_NAMES, run_self_test

    width = max(map(len, JOB_NAMES)) + 2

    def line(job: str, device: str, verdict: str, first: str = "", again: str = "", *, reason: str = "") -> None:
        say(f"{job:<{width}}{device:<8}{verdict:<8}{first:>10}{again:>10}  {reason}".rstrip())

    say("")
    line("Job", "Device", "Answer", "First run", "Again")
    faults = []
    for outcome in run_self_test():
        times = (f"{seconds:.3f} s" for seconds in outcome.seconds)
        line(outcome.job, outcome.device, outcome.verdict, *times, reason=outcome.reason)
        if outcome.is_fault:
            faults.append(f"{outcome.job} on the {outcome.device.upper()}")
    if faults:
        raise RuntimeError(f"The self-test found faults: {'; '.join(faults)}.")
    say("\nEvery answer agrees. A first run includes compiling, and the jobs are too small to show a GPU's speed.")
