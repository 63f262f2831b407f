"""Reads the .json and .pdiparams files of a Paddle 3 inference model."""

import json
import math
import struct
from collections import ChainMap
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from opk.frontends.importer.model import (
    MALFORMED,
    Constant,
    Graph,
    Model,
    Node,
    Type,
    label,
    refusing,
)
from opk.ir import GraphError, require
from opk.ir.literals import Elements

from . import norms, random, rules

# For each element type of a program: opk's name, and its code and layout in the
# file of weights.
ELEMENTS = {
    "bool": ("i1", 0, "?"),
    "i16": ("int16", 1, "<i2"),
    "i32": ("i32", 2, "<i4"),
    "i64": ("i64", 3, "<i8"),
    "f16": ("f16", 4, "<f2"),
    "f32": ("f32", 5, "<f4"),
    "f64": ("f64", 6, "<f8"),
    "ui8": ("ui8", 20, "u1"),
    "i8": ("i8", 21, "i1"),
    "bf16": ("bf16", 22, "<u2"),
    "c64": ("complex64", 23, "<c8"),
    "c128": ("complex128", 24, "<c16"),
    "f8e4m3fn": ("f8E4M3FN", 32, "u1"),
    "f8e5m2": ("f8E5M2", 33, "u1"),
}
LAYOUTS = {dtype: (code, layout) for dtype, code, layout in ELEMENTS.values()}

# Attributes that change no result.
NOTES = {"struct_name", "place", "stop_gradient", "persistable", "op_callstack"}
NOTES |= {"op_role", "op_namescope", "origin_id", "infer_flags", "chunk_id"}

# The names of the attributes that a control op's regions become.
REGIONS = {"if": ("then", "otherwise"), "while": ("body",)}

# The element types of the ops that declare their input's instead.
MISDECLARED = {"any": "i1", "all": "i1"} | dict.fromkeys(
    ("matrix_rank", "matrix_rank_tol", "matrix_rank_atol_rtol"), "i64"
)

Json = dict[str, Any]


def _type(entry: Json) -> Type | None:
    if entry.get("#") != "0.t_dtensor":
        return None
    element, shape = entry["D"][0]["#"].partition("t_")[2], entry["D"][1]
    dtype = ELEMENTS[element][0] if element in ELEMENTS else element
    return Type(dtype, tuple(None if n < 0 else int(n) for n in shape))


def _attribute(entry: Json) -> Any:
    if entry["#"] == "0.a_array":
        return [_attribute(item) for item in entry["D"]]
    if entry["#"] == "1.a_dtype":
        return rules.DTYPES.get(entry["D"], entry["D"])
    # JSON has no infinities.
    return float(entry["VD"]) if "VD" in entry else entry.get("D")


def _overwritten(node: Node) -> Iterable[tuple[str, str]]:
    """Gives each input that an op in place overwrites, with its result."""
    if node.op.removesuffix("_") == "batch_norm":
        pairs = zip(node.inputs[1:3], node.outputs[1:3], strict=False)
        return pairs if norms.trains(node.attributes) else []
    if node.op.endswith("_") and node.outputs and node.inputs:
        return [(node.inputs[node.op == "assign_out_"], node.outputs[0])]
    return []


class _Block:
    """Reads one block. Values have numbers, and are named by them if by no more."""

    def __init__(self, block: Json, outer: "_Block | None" = None):
        self.names: ChainMap[int, str] = (
            outer.names.new_child() if outer else ChainMap()
        )
        self.types: dict[str, Type] = {}
        self.inputs = [self.define(x["#"], x) for x in block["args"]]
        self.outputs: list[str] = []
        self.parameters: list[str] = []
        self.nodes: list[Node] = []
        # The outer tensors that it overwrites, and those that its regions did.
        self.written: set[str] = set()
        self.stale: set[str] = set(outer.stale if outer else ())
        for index, op in enumerate(block["ops"]):
            try:
                self.add(index, op)
            except GraphError:
                raise
            except MALFORMED as error:
                place = label(index, str(op.get("#")).rpartition(".")[2])
                raise GraphError(f"{place} is damaged: {error!r}") from None

    def define(self, number: int, entry: Json, name: str = "") -> str:
        self.names[number] = name = name or f"%{number}"
        if type := _type(entry["TT"]):
            self.types[name] = type
        return name

    def add(self, index: int, entry: Json) -> None:
        if entry["#"] == "p":
            result = entry["O"]
            self.parameters.append(self.define(result["%"], result, str(entry["A"][3])))
            return
        dialect, _, op = entry["#"].partition(".")
        op = f"builtin.{op}" if dialect == "0" else op
        attributes = {a["N"]: _attribute(a["AT"]) for a in entry["A"]}
        scope = str(attributes.get("struct_name", ""))
        attributes = {k: v for k, v in attributes.items() if k not in NOTES}
        numbers = [x["%"] for x in entry["I"]]
        inputs = [self.names.get(n, f"%{n}") if n else "" for n in numbers]
        require(
            self.stale.isdisjoint(inputs),
            f"{label(index, op)}: reads a tensor that a branch or a loop overwrites",
        )
        if op in ("data", "feed"):
            (result,) = entry["O"]
            self.inputs.append(
                self.define(result["%"], result, str(attributes["name"]))
            )
        elif op in ("fetch", "yield"):
            self.outputs += inputs
        else:
            node = Node(op, scope, index, inputs, [], attributes, rules.rule(op))
            if "regions" in entry:
                self.add_regions(node, entry["regions"])
            node.outputs = [
                self.define(x["%"], x) if x["%"] else "" for x in entry["O"]
            ]
            if op.removesuffix("_") in random.RULES:
                attributes["state"] = random.stream(attributes, repr(node.outputs))
            self.nodes.append(node)
            for old, new in _overwritten(node):
                self.overwrite(old, new)
            self.correct(node)

    def correct(self, node: Node) -> None:
        """Deals with the ops that do not give the type that they declare."""
        if node.op in MISDECLARED:
            (name,) = node.outputs
            self.types[name] = self.types[name]._replace(dtype=MISDECLARED[node.op])
        is_scalar = node.op == "full" and node.attributes["shape"] == []
        if is_scalar and self.types[node.outputs[0]].shape:
            node.rule = rules.unset

    def add_regions(self, node: Node, regions: list[Json]) -> None:
        keys = REGIONS.get(node.op) or [f"region{i}" for i in range(len(regions))]
        blocks = [_Block(x["blocks"][0], self) for x in regions if x["blocks"]]
        written = {name for block in blocks for name in block.written}
        written &= set(self.names.values())
        for key, block in zip(keys, blocks, strict=False):
            node.attributes[key] = block.graph({})
        if written and node.op == "while":
            node.rule = refusing("its body overwrites a tensor that it does not carry")
        self.written |= written
        self.stale |= written

    def overwrite(self, old: str, new: str) -> None:
        """After an op in place, all the numbers of its target mean its result."""
        self.written.add(old)
        self.names.update({n: new for n, name in self.names.items() if name == old})

    def graph(self, weights: dict[str, Constant]) -> Graph:
        return Graph(self.inputs, self.outputs, self.nodes, weights, self.types)


def _varint(number: int) -> bytes:
    low, high = number & 0x7F, number >> 7
    return bytes([low | 0x80]) + _varint(high) if high else bytes([low])


def _decoded(bits: Elements, dtype: str) -> Elements:
    """Gives the floats that NumPy lacks in a wider type, whose upper bits they are."""
    if dtype == "bf16":
        return np.asarray(bits.astype(np.uint32) << 16).view(np.float32)
    if dtype == "f8E5M2":
        return np.asarray(bits.astype(np.uint16) << 8).view(np.float16)
    if dtype != "f8E4M3FN":
        return bits
    # Its exponent has one bit fewer than float16's, and a bias of 7 for 15.
    low = np.asarray(bits & 0x7F, np.uint16)
    magnitudes = np.where(
        low == 0x7F, np.nan, np.asarray(low << 7).view(np.float16) * 2**8
    )
    return np.where(bits & 0x80, -magnitudes, magnitudes)


def _weight(file: BinaryIO, name: str, type: Type | None) -> Constant:
    """The file has no names: each tensor is checked against its declared type."""
    if type is None or type.dtype not in LAYOUTS or type.shape is None:
        raise GraphError(f"opk cannot read the type of the weight {name!r}")
    code, layout = LAYOUTS[type.dtype]
    shape = [extent or 0 for extent in type.shape]
    # Two versions with no levels of detail between them, then a TensorDesc message.
    message = bytes([8, code]) + b"".join(b"\x10" + _varint(n) for n in shape)
    header = struct.pack("<IQIi", 0, 0, 0, len(message)) + message
    is_match = file.read(len(header)) == header
    require(is_match, f"{file.name} does not hold the weight {name!r} in its place")
    size = math.prod(shape) * np.dtype(layout).itemsize
    is_whole = file.tell() + size <= Path(file.name).stat().st_size
    require(is_whole, f"{file.name} ends within the weight {name!r}")
    values = np.frombuffer(file.read(size), layout).reshape(shape)
    return Constant(type.dtype, _decoded(values, type.dtype))


def _weights(program: Path, block: _Block) -> dict[str, Constant]:
    if not block.parameters:
        return {}
    paths = [program.with_suffix(suffix) for suffix in (".pdiparams", ".PDIPARAMS")]
    path = next(filter(Path.is_file, paths), paths[0])
    require(path.is_file(), f"its weights are missing: there is no file {path}")
    with path.open("rb") as file:
        names = sorted(set(block.parameters))
        weights = {name: _weight(file, name, block.types.get(name)) for name in names}
        require(not file.read(1), f"{path} holds more weights than the model has")
    return weights


def read(path: Path) -> Model:
    try:
        document = json.loads(path.read_bytes())
        require(document["base_code"]["magic"] == "pir", "is not a Paddle program")
        block = _Block(document["program"]["regions"][0]["blocks"][0])
    except GraphError:
        raise
    except MALFORMED as error:
        raise GraphError(f"is not a whole Paddle 3 program: {error!r}") from None
    return Model(block.graph(_weights(path, block)))
