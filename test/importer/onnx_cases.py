"""The node tests that come with the onnx package, and why some are left out.

The keys of each table are regular expressions.
"""

import re
from pathlib import Path
from typing import NamedTuple

import onnx

DATA = Path(onnx.__file__).parent / "backend/test/data/node"

# For each op, the inputs that decide a shape or an axis, and so are bound at import.
BOUND = {
    "Reduce.*|Squeeze|Unsqueeze": "axes",
    "Expand|Reshape|CenterCropPad": "shape",
    "AffineGrid|.*Window": "size",
    "Col2Im": ".*_shape",
    "ConstantOfShape": "input",
    "Cum.*": "axis",
    "Loop": "M|cond",
    "MaxUnpool": "output_shape",
    "OneHot": "depth",
    "Pad": "pads|axes",
    "Range": ".+",
    "Resize|Upsample": "scales|sizes",
    "Slice": "starts|ends|axes|steps",
    "Split": "split",
    "Tile": "repeats",
    "TopK": "K",
}

# The ops that have no rule.
LACKING = {
    ".*MatMul.*|Gemm|Einsum|.*Attention": "has a matrix product",
    "GRU|LSTM|RNN|AffineGrid": "has a matrix product",
    ".*Conv.*": "has a convolution",
    "Compress|NonMaxSuppression|NonZero|Unique": "data decides its result's shape",
    "Sequence.*|SplitToSequence|Optional.*": "has a sequence or an optional",
    "String.*|RegexFullMatch|TfIdfVectorizer|ImageDecoder": "works on text or on files",
    "DFT|STFT|.*Window|MelWeightMatrix": "is signal processing, which has no rules",
    "Adagrad|Adam|Momentum": "is of the domain ai.onnx.preview.training",
    "ArrayFeatureExtractor|Binarizer|LabelEncoder|TreeEnsemble": "is of ai.onnx.ml",
    "Det": "opk has no determinant",
    "RoiAlign": "data decides how many points each bin samples",
    "Scan": "Scan has no rule, where Loop has",
}

NO_TYPE = "opk has no element type"

# The cases that opk-import refuses, and its message.
REFUSED = {
    r".*_(u?int(2|4|16)|uint32|uint64|ui16|ui32|ui64|float4e2m1)(_.*)?": NO_TYPE,
    r"bitwise_(and_i16_3d|xor_i16_3d|not_3d)|quantizelinear_blocked_symmetric": NO_TYPE,
    r"cast(like)?_.*(FNUZ|E8M0|FLOAT4|INT4|INT2).*|equal_string.*": NO_TYPE,
    r"identity_(opt|sequence)": "is not a tensor",
}

# The cases that import, and expect other results than opk gives.
DIFFERENT = {
    r"bernoulli.*|training_dropout(_default)?(_mask)?": "expects NumPy's numbers",
    r"resize_downsample_scales_.*_align_corners": (
        "puts the last corner at a fractional extent, unlike the text and ONNX Runtime"
    ),
    "maxunpool_export_with_output_shape": (
        "takes the indices in another shape than the result's, unlike ONNX Runtime"
    ),
}


def look_up(table, name):
    return next((x for key, x in table.items() if re.fullmatch(key, name)), None)


class Input(NamedTuple):
    name: str
    # Its name in the op's definition.
    formal: str


class Case(NamedTuple):
    model: Path
    # The op that it tests, whole or expanded into simpler ones.
    op: str
    ops: set
    inputs: list


def ops_of(graph):
    for node in graph.node:
        yield f"{node.domain}.{node.op_type}".removeprefix(".")
        for attribute in node.attribute:
            yield from ops_of(attribute.g)


def read_case(folder):
    graph = onnx.load(folder / "model.onnx").graph
    plain = onnx.load(DATA / folder.name.partition("_expanded")[0] / "model.onnx")
    node = plain.graph.node[-1]
    formals = onnx.defs.get_schema(node.op_type, domain=node.domain).inputs
    names = dict(zip(node.input, (x.name for x in formals), strict=False))
    inputs = [Input(x.name, names.get(x.name, x.name)) for x in graph.input]
    return Case(folder / "model.onnx", node.op_type, set(ops_of(graph)), inputs)


CASES = {x.name.removeprefix("test_"): read_case(x) for x in sorted(DATA.iterdir())}
