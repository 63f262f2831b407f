"""For a call of each schedule: its launches, their spills and their widest access."""

import re
import subprocess
import sys
from pathlib import Path

PTXAS, FOLDER = sys.argv[1], Path(sys.argv[2])

# In a program, X is the type of x. R is that of a value for each of its rows, and
# C for each of its columns. F is R in f32, T is X transposed, and H holds counts.
PROGRAMS = {
    "gelu": ("X", "X", "%r = opk.gelu %0 : (X) -> X"),
    "transpose": ("X", "T", "%r = opk.transpose %0 {perm = [1, 0]} : (X) -> T"),
    "layer_norm": (
        "X C C",
        "X",
        "%r:3 = opk.layer_norm %0 scale(%1) bias(%2) : (X, C, C) -> (X, F, F)",
    ),
    "layer_norm_grad": (
        "X F F X C",
        "X C C",
        "%r:3 = opk.layer_norm_grad %0, %1, %2, %3 scale(%4)"
        " : (X, F, F, X, C) -> (X, C, C)",
    ),
    "logsumexp": ("X", "R", "%r = opk.logsumexp %0 {axes = [1]} : (X) -> R"),
    "logsumexp_grad": (
        "X R R",
        "X",
        "%r = opk.logsumexp_grad %0, %1, %2 {axes = [1]} : (X, R, R) -> X",
    ),
    "column_sums": ("X", "C", "%r = opk.reduce_sum %0 {axes = [0]} : (X) -> C"),
    "column_softmax": ("X", "X", "%r = opk.softmax %0 {axis = 0} : (X) -> X"),
    "cumprod": ("X", "X", "%r = opk.cumprod %0 {axis = 1} : (X) -> X"),
    "column_cumprod": ("X", "X", "%r = opk.cumprod %0 {axis = 0} : (X) -> X"),
    "histogram": (
        "X",
        "H",
        "%r = opk.histogram %0 {min = -4.0, max = 4.0} : (X) -> H",
    ),
}

# A program, its rows, columns and type, part of its schedule, and its launches.
CALLS = [
    ("gelu", 64, 1024, "f16", "scope = grid", 1),
    ("gelu", 63, 1001, "f16", "lanes = straddled", 1),
    ("logsumexp_grad", 63, 1001, "f16", "scope = grid", 1),
    ("transpose", 256, 256, "f16", "route = transposed", 1),
    ("transpose", 16, 4096, "f16", "threads = 2, rows = 128", 1),
    ("transpose", 24, 4096, "f32", "threads = 4, rows = 64", 1),
    ("layer_norm", 64, 32, "f16", "scope = warp", 1),
    ("layer_norm", 16, 1024, "f16", "scope = warp", 1),
    ("layer_norm", 16, 1001, "f16", "aligned = matching", 1),
    ("logsumexp", 16, 1001, "f16", "aligned = main>", 1),
    ("layer_norm", 90000, 13, "f16", "buffered", 1),
    ("logsumexp", 27000, 41, "f16", "buffered", 1),
    ("layer_norm", 4, 8192, "f16", "scope = block", 1),
    ("layer_norm", 2, 65536, "f16", "scope = cluster", 1),
    ("layer_norm_grad", 64, 256, "f16", "persistent", 2),
    ("layer_norm_grad", 8, 4096, "f16", "persistent", 2),
    ("layer_norm_grad", 64, 1001, "f16", "aligned = matching", 2),
    ("layer_norm_grad", 30000, 768, "f16", "route = pipelined", 2),
    ("layer_norm_grad", 9000, 3072, "f16", "route = pipelined", 2),
    ("layer_norm_grad", 400000, 65, "f16", "route = buffered", 2),
    ("logsumexp", 1, 1 << 19, "f32", "scope = grid", 2),
    ("column_sums", 4096, 256, "f16", "orientation = column", 2),
    ("column_sums", 8, 65536, "f16", "scope = thread", 1),
    ("column_softmax", 256, 512, "f32", "orientation = column", 1),
    ("cumprod", 8, 1024, "f32", "scope = block", 1),
    ("cumprod", 1, 1 << 16, "f32", "scope = grid", 2),
    ("column_cumprod", 256, 512, "f32", "scope = block", 1),
    ("column_cumprod", 4096, 128, "f32", "scope = grid", 2),
    ("column_cumprod", 200, 153600, "f32", "route = pipelined", 1),
    ("histogram", 64, 4096, "f32", "scope = grid", 2),
]

WIDE_ACCESS = re.compile(r"(ld|st)\.global\S*\.(v4\.[bfu]32|v2\.[bfu]64)|cp\.async\.cg")


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def get_types(rows, columns, element):
    return {
        "X": f"{rows}x{columns}x{element}",
        "T": f"{columns}x{rows}x{element}",
        "R": f"{rows}x{element}",
        "C": f"{columns}x{element}",
        "F": f"{rows}xf32",
        "H": "100xi64",
    }


def compile_program(name, rows, columns, element):
    """The paths of the module and of its PTX, and the PTX of each kernel."""
    source = FOLDER / f"{name}-{rows}-{columns}-{element}.mlir".replace("?", "any")
    module, ptx = source.with_suffix(".opk"), source.with_suffix(".ptx")
    if source not in compiled:
        arguments, results, op = PROGRAMS[name]
        inputs = ", ".join(f"%{i}: {t}" for i, t in enumerate(arguments.split()))
        outputs = ", ".join(results.split())
        values = ", ".join(f"%r#{i}" for i in range(len(results.split())))
        text = f"func.func @f({inputs}) -> ({outputs}) {{\n{op}\n"
        text += f"return {values} : {outputs}\n}}"
        types = get_types(rows, columns, element)
        source.write_text(re.sub("[A-Z]", lambda m: f"tensor<{types[m[0]]}>", text))
        run("opk-compile", source, "-o", module)
        run("opk-compile", source, "--emit=ptx", "-o", ptx)
        compiled[source] = {
            entry.partition("(")[0]: entry
            for entry in ptx.read_text().split(".entry ")[1:]
        }
    return module, ptx, compiled[source]


def check(name, rows, columns, element, schedule, count, is_dynamic):
    shape = ("?", "?") if is_dynamic else (rows, columns)
    module, ptx, kernels = compile_program(name, *shape, element)
    types = get_types(rows, columns, element)
    inputs = [f"--input={types[t]}" for t in PROGRAMS[name][0].split()]
    report = run("opk-run", module, "--dry-run", "--device=emulator", *inputs)
    launches = re.findall(r"launch \d+: (\w+)\n\s*(.*)", report)
    if len(launches) != count:
        yield f"{len(launches)} launches"
    for kernel, description in launches:
        flags = ["-arch=sm_90", "-v", f"--entry={kernel}", "-o", FOLDER / "cubin"]
        frame = re.search(r"(\d+) bytes stack frame", run(PTXAS, ptx, *flags))
        if int(frame[1]):
            yield f"{kernel} has {frame[1]} bytes of local memory"
        if not re.search(r"\((merge|clear)\)", description):
            if schedule not in description:
                yield f"{kernel} has the schedule {description}"
            if not WIDE_ACCESS.search(kernels[kernel]):
                yield f"{kernel} has no access of 16 bytes"


FOLDER.mkdir(exist_ok=True)
compiled = {}
faults = [
    f"{call[:4]}, {'dynamic' if is_dynamic else 'static'}: {fault}"
    for call in CALLS
    for is_dynamic in (False, True)
    for fault in check(*call, is_dynamic)
]
sys.exit("\n".join(faults) or 0)
