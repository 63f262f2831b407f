"""Reads an ONNX file."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import checker, defs, helper, inliner, numpy_helper, shape_inference

from opk.frontends.importer.model import (
    Constant,
    Graph,
    Model,
    Node,
    Rule,
    Stream,
    Type,
    label,
    refusing,
)
from opk.ir import GraphError, require
from opk.ir.literals import Elements

from . import dtypes, random, rules

FIRST_OPSET, LAST_OPSET = 11, 27
CODES = {dtype: code for code, dtype in dtypes.NAMES.items()}


def _constant(proto: onnx.TensorProto) -> Constant:
    dtype = dtypes.dtype_name(proto.data_type)
    try:
        values = numpy_helper.to_array(proto)
    except (KeyError, TypeError, ValueError) as error:
        raise GraphError(f"the tensor {proto.name!r} is damaged: {error}") from None
    return Constant(dtype, values)


def _type(proto: onnx.TypeProto) -> Type:
    tensor = proto.tensor_type
    shape = tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None
        for dim in tensor.shape.dim
    )
    dtype = dtypes.dtype_name(tensor.elem_type)
    return Type(dtype, shape if tensor.HasField("shape") else None)


def _find_shared_names(inputs: Iterable[onnx.ValueInfoProto]) -> dict[str, list[str]]:
    """Gives the names of extents that tie one input to another.

    Exporters also write "?", "None", or one word throughout, for whatever may vary. A
    name that stands twice in one shape is taken for such a word.
    """
    dims = {
        str(x.name): [str(dim.dim_param) for dim in x.type.tensor_type.shape.dim]
        for x in inputs
    }
    uses = Counter(name for names in dims.values() for name in names)
    shared = {name for name, n in uses.items() if n > 1 and name.isidentifier()}
    shared -= {x for names in dims.values() for x in names if names.count(x) > 1}
    shared.discard("None")
    return {key: [x * (x in shared) for x in names] for key, names in dims.items()}


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


class _Reader:
    def __init__(self, model: onnx.ModelProto):
        self.model = model
        self.protos: dict[Node, onnx.NodeProto] = {}
        opsets = {entry.domain: entry.version for entry in model.opset_import}
        require(opsets, "is not an ONNX model: it names no opset")
        self.opset = opsets.setdefault("", opsets.get("ai.onnx", 0))
        require(
            self.opset <= LAST_OPSET,
            f"has opset {self.opset}, and opk knows none after {LAST_OPSET}",
        )
        self.context = checker.C.CheckerContext()
        self.context.ir_version = model.ir_version
        self.context.opset_imports = opsets

    def attribute(self, proto: onnx.AttributeProto) -> Any:
        value = helper.get_attribute_value(proto)
        if isinstance(value, onnx.GraphProto):
            return self.graph(value)
        if isinstance(value, onnx.TensorProto):
            return _constant(value)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def rule(self, op: str) -> Rule | None:
        if op not in rules.RULES:
            return None
        if not defs.has(op, self.opset):
            return refusing(f"opset {self.opset} has no such op")
        oldest = rules.OLDEST.get(op, FIRST_OPSET)
        if (
            self.opset < oldest
            and defs.get_schema(op, oldest).since_version > self.opset
        ):
            return refusing(f"has opset {self.opset}; opk needs {oldest} or later")
        changed, earlier = rules.EARLIER.get(op, (0, None))
        return earlier if self.opset < changed else rules.RULES[op]

    def check(self, proto: onnx.NodeProto) -> dict[str, Any]:
        """Checks a node that opk has, and gives the attributes that it implies."""
        require(self.opset > 0, "the model names no opset for it")
        op = proto.op_type
        if not defs.has(op, self.opset):
            return {}
        schema = defs.get_schema(op, self.opset)
        # The checker refuses a deprecated op, and would want a graph's outer scope.
        if not schema.deprecated and not any(a.HasField("g") for a in proto.attribute):
            proto.domain = ""
            checker.check_node(proto, self.context)
        implied: dict[str, Any] = {
            name: attribute.default_value.f
            for name, attribute in schema.attributes.items()
            if attribute.default_value.HasField("f")
        }
        if op in ("Split", "MaxPool"):
            implied["num_outputs"] = len(proto.output)
        # Before opset 14, only its further outputs say that it trains.
        if op == "BatchNormalization" and self.opset < 14:
            implied["training_mode"] = any(proto.output[1:])
        return implied

    def node(self, index: int, proto: onnx.NodeProto) -> Node:
        is_standard = proto.domain in ("", "ai.onnx")
        op = str(proto.op_type) if is_standard else f"{proto.domain}.{proto.op_type}"
        try:
            attributes = self.check(proto) if op in rules.RULES else {}
            attributes |= {a.name: self.attribute(a) for a in proto.attribute}
        except (checker.ValidationError, ValueError) as error:
            place = label(index, op, proto.name)
            raise GraphError(f"{place}: {_first_line(error)}") from None
        inputs, outputs = list(map(str, proto.input)), list(map(str, proto.output))
        if op in random.RULES:
            # Nodes of one seed draw the same numbers.
            seed = attributes.pop("seed", None)
            attributes["state"] = Stream(
                f"node {len(self.protos)}" if seed is None else f"seed {seed}"
            )
        node = Node(
            op, str(proto.name), index, inputs, outputs, attributes, self.rule(op)
        )
        self.protos[node] = proto
        return node

    def graph(self, proto: onnx.GraphProto) -> Graph:
        require(not proto.sparse_initializer, "opk reads no sparse initializers")
        weights = {str(tensor.name): _constant(tensor) for tensor in proto.initializer}
        inputs = [str(x.name) for x in proto.input if x.name not in weights]
        described = [*proto.value_info, *proto.output]
        described = [x for x in described if x.type.tensor_type.elem_type]
        return Graph(
            inputs,
            [str(x.name) for x in proto.output],
            [self.node(index, node) for index, node in enumerate(proto.node)],
            weights,
            {str(x.name): _type(x.type) for x in [*described, *proto.input]},
            _find_shared_names(x for x in proto.input if x.name not in weights),
        )

    def infer(
        self, node: Node, types: Mapping[str, Type], constants: Mapping[str, Elements]
    ) -> dict[str, Type]:
        proto = self.protos[node]
        version = self.context.opset_imports.get(proto.domain, 0)
        inputs = {
            name: helper.make_tensor_type_proto(CODES[dtype], shape)
            for name, (dtype, shape) in types.items()
            if dtype in CODES and dtype != "undefined"
        }
        try:
            outputs = shape_inference.infer_node_outputs(
                defs.get_schema(proto.op_type, version, proto.domain),
                proto,
                inputs,
                {name: numpy_helper.from_array(x) for name, x in constants.items()},
                opset_imports=list(self.model.opset_import),
            )
        except (
            KeyError,
            TypeError,
            ValueError,
            checker.ValidationError,
            defs.SchemaError,
            shape_inference.InferenceError,
        ):
            return {}
        inferred = {name: _type(type) for name, type in outputs.items()}
        return {name: type for name, type in inferred.items() if type.shape is not None}


def _load(path: Path) -> onnx.ModelProto:
    proto = onnx.load(path, format="protobuf", load_external_data=False)
    # The inliner takes at most 2 GB, so it comes before the weights.
    if proto.functions:
        try:
            proto = inliner.inline_local_functions(proto, convert_version=True)
        except (checker.ValidationError, RuntimeError) as error:
            cause = _first_line(error).rpartition("` failed: ")[2]
            raise GraphError(f"its functions cannot be inlined: {cause}") from None
    onnx.load_external_data_for_model(proto, str(path.absolute().parent))
    return proto


def read(path: Path) -> Model:
    try:
        proto = _load(path)
        reader = _Reader(proto)
    except GraphError:
        raise
    except (DecodeError, checker.ValidationError, TypeError, ValueError) as error:
        raise GraphError(f"is not a whole ONNX model: {_first_line(error)}") from None
    return Model(reader.graph(proto.graph), reader.infer)
