"""One op, its operands, and the results that it should give."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from opk_bench.check import bits, tolerance
from opk_bench.problem import DTYPES, Spec

NAMES = {dtype: name for name, dtype in DTYPES.items()} | {
    torch.uint8: "ui8",
    torch.float8_e4m3fn: "f8E4M3FN",
    torch.float8_e5m2: "f8E5M2",
}


def spell(tensors, dtypes):
    return [
        Spec(tensor.shape, NAMES[dtype]).mlir(dynamic=False)
        for tensor, dtype in zip(tensors, dtypes, strict=True)
    ]


@dataclass(frozen=True)
class Case:
    # The op without its types, on the arguments %0, %1 and so on, in that order.
    op: str
    arguments: Sequence[torch.Tensor]
    expected: Sequence[torch.Tensor]
    # The results' types, which may be narrower than those of `expected`.
    types: Sequence[torch.dtype]
    is_exact: bool

    @property
    def argument_types(self):
        return spell(self.arguments, [x.dtype for x in self.arguments])

    @property
    def result_types(self):
        return ", ".join(spell(self.expected, self.types))

    @property
    def statement(self):
        operands = ", ".join(self.argument_types)
        return f"opk.{self.op} : ({operands}) -> ({self.result_types})"

    @property
    def program(self):
        count = len(self.expected)
        parameters = ", ".join(f"%{i}: {t}" for i, t in enumerate(self.argument_types))
        results = ", ".join(f"%r#{i}" for i in range(count))
        return (
            f"func.func @main({parameters}) -> ({self.result_types}) {{\n"
            f"  %r:{count} = {self.statement}\n"
            f"  return {results} : {self.result_types}\n"
            "}\n"
        )

    def judge(self, results):
        """Raises AssertionError unless `results` are the expected ones."""
        for actual, expected in zip(results, self.expected, strict=True):
            expected = expected.to(actual.device)
            if self.is_exact or not actual.is_floating_point():
                torch.testing.assert_close(bits(actual), bits(expected), rtol=0, atol=0)
                continue
            # The operands are of order 1, so the S of the error bound is about
            # the number of terms in a result.
            largest = max((x.numel() for x in self.arguments), default=1)
            terms = max(10, largest / max(1, actual.numel()))
            t = tolerance(NAMES[actual.dtype])
            torch.testing.assert_close(
                actual.double(),
                expected.double(),
                rtol=torch.finfo(actual.dtype).eps + t,
                atol=t * terms,
                equal_nan=True,
            )


def listed(results):
    return [results] if isinstance(results, torch.Tensor) else list(results)


def widen(tensor):
    return tensor.double() if tensor.is_floating_point() else tensor


def exact(op, peer, *arguments):
    """A case that must give the bits that `peer` does."""
    expected = listed(peer(*arguments))
    return Case(op, arguments, expected, [y.dtype for y in expected], True)


def close(op, peer, *arguments, types=None):
    """A case that must come close to `peer` in f64.

    Float results have the type of the first argument, unless `types` are given.
    """
    expected = listed(peer(*map(widen, arguments)))
    types = types or [
        arguments[0].dtype if y.is_floating_point() else y.dtype for y in expected
    ]
    return Case(op, arguments, expected, types, False)


def autograd(forward, inputs, dy):
    """The gradient of `forward` for each of `inputs`."""
    leaves = [x.detach().requires_grad_() for x in inputs]
    return torch.autograd.grad(forward(*leaves), leaves, dy, materialize_grads=True)
