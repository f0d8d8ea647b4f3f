"""Print what NVRTC makes of the scan: registers, shared memory, spills, and the inner loops' instructions.

It needs no GPU. Reading the loops needs nvdisasm: `pip install nvidia-cuda-nvdisasm`.
"""

import io
import re
import subprocess
import tempfile
from typing import NamedTuple

from cuda.core import Program, ProgramOptions
from cuda.pathfinder import find_nvidia_binary_utility

from gpuimb.backends.cuda import kernels

ARCHITECTURES = ("sm_80", "sm_90")
SCANS = (("manhattan", False), ("euclidean", False), ("gower", False), ("gower", True))
"""Each metric, and whether some column is optional. Each is compiled for nearest and for farthest."""


class Usage(NamedTuple):
    registers: int
    shared_bytes: int
    local_bytes: int
    """Spills, and arrays that did not stay in registers."""


def compile_variant(options, architecture, source=None):
    """The cubin and each kernel's Usage, under the options that CuPy would compile with."""
    macros = [tuple(option[2:].split("=")) for option in options if option.startswith("-D")]
    settings = ProgramOptions(
        arch=architecture, std="c++17", ftz=True, define_macro=macros, ptxas_options="-v", no_cache=True
    )
    log = io.StringIO()
    cubin = Program(source or kernels.source(), "c++", settings).compile("cubin", logs=log).code
    pattern = r"entry function '(\w+)'.*?(\d+) bytes stack frame.*?Used (\d+) registers(?:[^\n]*?(\d+) bytes smem)?"
    found = re.findall(pattern, log.getvalue(), re.DOTALL)
    return cubin, {name: Usage(int(used), int(shared or 0), int(stack)) for name, stack, used, shared in found}


def inner_loops(cubin):
    """The opcodes of each loop of the scan that has no branch inside it."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        listing = subprocess.check_output([find_nvidia_binary_utility("nvdisasm"), "-c", file.name], text=True)
    scan = listing.partition("\n.text.scan:")[2].partition("\n.text.")[0]
    for label, body in re.findall(r"^(\.L_x_\d+):\n((?:\s+/\*.*\n)+)", scan, re.MULTILINE):
        loop, branch, _ = body.partition(f"BRA `({label})")
        if branch:
            yield [*re.findall(r"\*/\s+(?:@!?U?P\d )?([A-Z][\w.]*).*;", loop), "BRA"]


def instructions_a_term(cubin):
    """For each loop over a whole block's pairs with a tile of rows: plain, then capped, then optional columns."""
    # Such a loop reads 8 queries and 8 rows for 64 terms, in four 16-byte loads. One over boxes needs six.
    loops = [(len(loop), loop.count("LDS.128")) for loop in inner_loops(cubin) if "LDS" not in loop]
    return sorted((length / (16 * loads), length, 16 * loads) for length, loads in loops if loads in (4, 8))


if __name__ == "__main__":
    print("| Scan | Target | Registers | Shared bytes | Spills | Inner loops: instructions / terms |")
    print("|---|---|---|---|---|---|")
    for metric, optional in SCANS:
        for architecture in ARCHITECTURES:
            cubin, usage = compile_variant(kernels.options(metric, optional), architecture)
            loops = "; ".join(f"{length} / {terms} = {each:.2f}" for each, length, terms in instructions_a_term(cubin))
            name = metric.capitalize() + " with optional columns" * optional
            print(f"| {name} | {architecture} | {' | '.join(f'{n:,}' for n in usage['scan'])} | {loops} |")
