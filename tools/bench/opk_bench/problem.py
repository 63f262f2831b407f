"""What the benchmark must know about a row in order to run it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from string import Template

import torch

DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "f8E4M3FN": torch.float8_e4m3fn,
    "i1": torch.bool,
    "ui8": torch.uint8,
    "i8": torch.int8,
    "i32": torch.int32,
    "i64": torch.int64,
}

Fill = Callable[[torch.Tensor], object]


def standard_data(tensor: torch.Tensor) -> None:
    if tensor.dtype == torch.float8_e4m3fn:
        tensor.copy_(torch.randn(tensor.shape, device=tensor.device))
    elif tensor.is_floating_point():
        tensor.normal_()
    elif tensor.dtype == torch.uint8:
        tensor.random_()
    elif tensor.dtype == torch.bool:
        tensor.bernoulli_()
    else:
        tensor.random_(-20, 20)


def literal(number: float) -> str:
    """As MLIR writes it, which needs a point in every float."""
    return str(number) if isinstance(number, int) else f"{number:.17e}"


@dataclass(frozen=True)
class Spec:
    """A tensor's type, and how to fill, count and check it."""

    shape: Sequence[int]
    dtype: str
    # The axis along which the check may cut it into chunks. With None, every chunk
    # gets all of an input, and a result is the sum of what the chunks give.
    split: int | None = 0
    fill: Fill = standard_data
    # The data to check with, where a wrong result could hide behind `fill`'s.
    probe: Fill | None = None
    # The bytes that a call must move, where that is not each byte once.
    traffic: int | None = None

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def size(self) -> int:
        return self.count * int(DTYPES[self.dtype].itemsize)

    def mlir(self, dynamic: bool) -> str:
        extents = ("?" if dynamic else str(extent) for extent in self.shape)
        return f"tensor<{'x'.join([*extents, self.dtype])}>"


def total_traffic(specs: Iterable[Spec]) -> int:
    return sum(spec.size if spec.traffic is None else spec.traffic for spec in specs)


@dataclass(frozen=True)
class Expected:
    """A result in f64, and how far beyond one ulp it may be missed."""

    value: torch.Tensor
    slack: torch.Tensor


@dataclass(frozen=True)
class Exact:
    """A reference that gives the results from the whole inputs, to the bit."""

    compute: Callable[..., torch.Tensor | tuple[torch.Tensor, ...]]


@dataclass(frozen=True)
class Judge:
    """Takes the whole inputs and results, and raises BenchError if one is wrong."""

    check: Callable[..., None]


@dataclass(frozen=True)
class Problem:
    inputs: dict[str, Spec]
    results: dict[str, Spec]
    # MLIR in which %name is a value and $name its type.
    body: str
    # PyTorch's cheapest fair formulation, on the inputs.
    peer: Callable[..., object]
    # Takes one chunk of the inputs in f64, and gives that chunk of each result.
    reference: Callable[..., Sequence[Expected]] | Exact | Judge
    # Arguments after the inputs, which have a shape and no data.
    shape_only: dict[str, Spec] = field(default_factory=dict)
    # Attributes that the dynamic program takes as host scalars, after its tensors.
    # The body names them as $sizes, and their types as $size_types.
    sizes: dict[str, float] = field(default_factory=dict)
    temporaries: dict[str, Spec] = field(default_factory=dict)
    # Whether the first result is given the buffer of the first input.
    in_place: bool = False
    # Overwrites the inputs that a forward pass would have saved.
    forward: Callable[..., object] = lambda *inputs: None
    # Turns the inputs into the peer's, outside its time.
    peer_inputs: Callable[..., Sequence[torch.Tensor]] = lambda *inputs: inputs
    # The formulation for torch.compile, where another suits it better.
    peer_to_compile: Callable[..., object] | None = None
    # False where the peer, or a library under it, may wait for the host.
    can_capture_peer: bool = True

    @property
    def read_bytes(self) -> int:
        return total_traffic(self.inputs.values())

    @property
    def written_bytes(self) -> int:
        return total_traffic(self.results.values())

    @property
    def moved_bytes(self) -> int:
        return self.read_bytes + self.written_bytes

    def host_scalars(self, dynamic: bool) -> dict[str, float]:
        return self.sizes if dynamic else {}

    def program(self, dynamic: bool) -> str:
        """The function `main`, for these shapes or with every dimension `?`."""
        tensors = self.inputs | self.shape_only
        types = {
            name: spec.mlir(dynamic)
            for name, spec in (tensors | self.results | self.temporaries).items()
        }
        scalars = {
            name: "i64" if isinstance(value, int) else "f64"
            for name, value in self.host_scalars(dynamic).items()
        }
        operands = " ".join(f"{name}(%{name})" for name in scalars)
        attributes = ", ".join(f"{k} = {literal(v)}" for k, v in self.sizes.items())
        body = Template(self.body).substitute(
            types,
            sizes=operands or f"{{{attributes}}}",
            size_types=", ".join(scalars.values()),
        )

        arguments = {name: types[name] for name in tensors} | scalars
        signature = ", ".join(f"%{name}: {kind}" for name, kind in arguments.items())
        values = ", ".join(f"%{name}" for name in self.results)
        results = [types[name] for name in self.results]
        first = results[0] + " {opk.may_alias = 0}" * self.in_place
        return (
            f"func.func @main({signature}) -> ({', '.join([first, *results[1:]])}) {{\n"
            f"  {body}\n"
            f"  return {values} : {', '.join(results)}\n"
            "}\n"
        )
