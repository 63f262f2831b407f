"""ONNX's element types."""

from onnx import TensorProto

from opk.frontends.importer import operands
from opk.ir import DType

# opk's name for each element type, or ONNX's where opk has none. ONNX's names are
# NumPy's without underscores, but for two.
_SPELLINGS = {t.name.replace("_", ""): t.value for t in DType}
_SPELLINGS |= {"float": "f32", "double": "f64"}
NAMES: dict[int, str] = {
    code: _SPELLINGS.get(name.lower(), name.lower())
    for name, code in TensorProto.DataType.items()
}


def dtype_name(code: int) -> str:
    return NAMES.get(code, str(code))


def element_type(code: int) -> DType:
    return operands.element_type(dtype_name(code))
