"""The ops of arithmetic, reduction and movement, with special values to try on them."""

import operator

import numpy as np
import paddle as P
import paddle.nn.functional as F
from special_formulas import (
    clipped,
    ends,
    erf,
    exactly,
    float_power,
    gelu,
    hard_swish,
    log_softmax,
    norm,
    normalised,
    quotient,
)
from special_inputs import (
    ANY,
    BITS,
    BOOL,
    BYTES,
    F64,
    FLOATS,
    HALVES,
    INDICES,
    INF,
    INTEGERS,
    NAN,
    NUMBERS,
    SIGNED,
    UP_TO_F32,
    WIDE,
    any_rows,
    channels,
    divisions,
    each,
    indexed,
    integer_exponents,
    matrices,
    pairs,
    powers,
    rows,
    same_shapes,
    singles,
    specials,
)
from special_rows import (
    HIGHEST_OVERFLOWS,
    INEXACT,
    OVERFLOWS,
    SKIPS_NAN,
    TRAPS,
    Row,
    ints,
    onnx,
    paddle,
    typed,
)

WHOLE_POWER = {"why": INEXACT, "right": exactly(lambda a, b: pow(a, b, 2**64))}
EXPONENTS = (0.5, -0.5, 2, 3, 2049, 0.125, 0)
XY = "r = {}(x, y)"
ALONG = ints("a", 1) + "r = {}(x, a)"
LOW, HIGH = -(2**63), 2**63 - 1
TYPE_CODES = {
    "float32": 1,
    "int8": 3,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
}

TABLE = [
    # ONNX: maps
    *onnx("Abs Neg Sign", each, SIGNED),
    *onnx("Floor Ceil Round Sqrt Reciprocal Exp Log IsNaN IsInf", each, FLOATS),
    *onnx("Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh", each, FLOATS),
    *onnx("IsInf", each, FLOATS, "r = {} <detect_negative = 0> (x)"),
    *onnx("Add Sub Mul Less Greater LessOrEqual GreaterOrEqual", pairs, SIGNED, XY),
    *onnx("Equal", pairs, ANY, XY),
    *onnx("Min Max", pairs, SIGNED, XY, any_zero=True),
    *onnx("Div", pairs, FLOATS, XY),
    *onnx("Div", divisions, INTEGERS, XY, why=TRAPS, right=exactly(quotient)),
    *onnx("Mod", divisions, INTEGERS, XY, why=TRAPS, right=exactly(operator.mod)),
    *onnx("Mod", pairs, FLOATS, "r = {} <fmod = 1> (x, y)"),
    *onnx(
        "Mod",
        divisions,
        INTEGERS,
        "r = {} <fmod = 1> (x, y)",
        why=INEXACT,
        right=exactly(lambda a, b: a - quotient(a, b) * b),
    ),
    *onnx("Sum Mean", pairs, UP_TO_F32, "r = {}(x, x, y) s = {}(x, y)"),
    *onnx("Sum Mean", same_shapes, F64, "r = {}(x, x, y) s = {}(x, y)"),
    *onnx("Pow", pairs, FLOATS, XY),
    *onnx("Pow", powers, INDICES, XY, **WHOLE_POWER),
    *onnx("Pow", integer_exponents, INDICES, XY, **WHOLE_POWER),
    *onnx("Pow", integer_exponents, FLOATS, XY, why=INEXACT, right=float_power),
    *(
        row
        for e in (0.5, -0.5, 2, 3)
        for row in onnx("Pow", each, FLOATS, typed("e", e) + "r = {}(x, e)")
    ),
    *onnx("Clip", each, WIDE + INTEGERS, typed("a", 1) + "r = {}(x, a) s = {}(x)"),
    *(
        Row(
            "Clip",
            each,
            (dtype,),
            "r = Clip(x)",
            why="its bounds are the half's own, not those of f32",
            right=clipped(dtype),
        )
        for dtype in HALVES
    ),
    *onnx("Clip", each, SIGNED, typed("a", 2) + typed("b", -1) + "r = {}(x, a, b)"),
    *onnx("And Or Xor", pairs, BOOL, XY),
    *onnx("Add Sub Mul Min Max Less Equal BitwiseAnd BitwiseXor", pairs, BYTES, XY),
    *onnx("Div Mod", divisions, BYTES, XY),
    *onnx("Abs Sign BitwiseNot", each, BYTES),
    *onnx("Not", each, BOOL),
    *onnx("BitwiseAnd BitwiseOr BitwiseXor", pairs, INTEGERS, XY),
    *onnx("BitwiseNot", each, INTEGERS),
    *onnx(
        "Where",
        pairs,
        BITS,
        "m = Cast <to = 9> (y) r = {}(m, x, y)",
        why="ONNX Runtime makes +0 of -0",
        right=lambda x, y: np.where(y, x, y),
    ),
    *onnx("Identity", each, BITS),
    *onnx("Dropout", each, FLOATS, "r, s = {}(x)"),
    # A float that an integer cannot hold has no defined conversion.
    *(
        row
        for to, code in TYPE_CODES.items()
        for row in onnx(
            "Cast",
            each,
            INTEGERS + BOOL if to in INTEGERS else ANY,
            f"r = {{}} <to = {code}> (x)",
        )
    ),
    *onnx("CastLike", integer_exponents, FLOATS, "r = {}(y, x)"),
    # ONNX: activations
    *onnx("Relu", each, SIGNED, any_zero=True),
    *onnx("LeakyRelu Sigmoid Swish HardSigmoid Softsign Mish", each, FLOATS),
    *onnx("Erf Gelu Softplus HardSwish", each, UP_TO_F32),
    *(
        Row(
            op,
            each,
            F64,
            f"r = {op}(x)",
            why="ONNX's reference has only the precision or the range of f32",
            right=right,
            any_zero=True,
        )
        for op, right in {
            "Erf": erf,
            "Gelu": gelu,
            "Softplus": lambda x: np.logaddexp(x, 0),
            "HardSwish": hard_swish,
        }.items()
    ),
    *onnx("ThresholdedRelu", each, UP_TO_F32),
    *onnx("Shrink", each, UP_TO_F32, "r = {} <bias = 1.5> (x)"),
    *onnx("Elu Selu", each, FLOATS, any_zero=True),
    *onnx(
        "Celu", each, ("float32",), "r = {} <alpha = -0.5> (x) s = {}(x)", any_zero=True
    ),
    *onnx("LeakyRelu", each, UP_TO_F32, "r = {} <alpha = -70000.0> (x)"),
    *onnx("Elu", each, FLOATS, "r = {} <alpha = 70000.0> (x)", any_zero=True),
    *onnx("Gelu", each, UP_TO_F32, 'r = {} <approximate = "tanh"> (x)'),
    *onnx(
        "PRelu",
        same_shapes,
        NUMBERS,
        XY,
        why="for f64 the library multiplies a zero by the slope",
        right=lambda x, y: np.where(x < 0, x * y, x),
    ),
    *onnx("Softmax", any_rows, FLOATS),
    *onnx("LogSoftmax", any_rows, UP_TO_F32),
    *onnx(
        "LogSoftmax",
        any_rows,
        F64,
        why="ONNX Runtime gives a number for NaN",
        right=log_softmax,
    ),
    # ONNX: norms
    *onnx(
        "LayerNormalization",
        channels,
        FLOATS,
        "t = Transpose <perm = [0, 2, 1]> (x) r, m, u = {}(t, y, z)",
    ),
    *onnx(
        "LayerNormalization",
        channels,
        UP_TO_F32,
        "t = Transpose <perm = [0, 2, 1]> (x) n, r = {}(t, y)",
        why="ONNX Runtime gives NaN for an infinite mean",
        right=lambda x, y, z: x.mean(1)[..., None],
    ),
    *onnx(
        "RMSNormalization",
        channels,
        FLOATS,
        "t = Transpose <perm = [0, 2, 1]> (x) r = {}(t, y)",
    ),
    *onnx(
        "BatchNormalization",
        channels,
        FLOATS,
        "v = Abs(y) r = {}(x, y, z, z, v)",
        any_zero=True,
    ),
    *onnx("InstanceNormalization", channels, FLOATS, "r = {}(x, y, z)"),
    *onnx(
        "GroupNormalization",
        channels,
        FLOATS,
        "r = {} <num_groups = 1> (x, y, z)",
        why="ONNX Runtime cannot reshape an empty batch",
        right=lambda x, y, z: normalised(x, (1, 2)) * y[:, None] + z[:, None],
    ),
    *onnx("GlobalAveragePool", channels, UP_TO_F32, any_zero=True),
    *onnx(
        "GlobalMaxPool",
        channels,
        FLOATS,
        why=SKIPS_NAN,
        right=lambda x, y, z: x.max(2, keepdims=True),
    ),
    # ONNX: along axes
    *onnx("ReduceSum ReduceL1 ReduceSumSquare", any_rows, FLOATS, ALONG, any_zero=True),
    *onnx("ReduceProd ReduceLogSum", any_rows, FLOATS, ALONG),
    *(
        Row(op, any_rows, INDICES, ALONG.replace("{}", op), why=INEXACT, right=right)
        for op, right in {
            "ReduceSum": lambda x: x.sum(1, x.dtype, keepdims=True),
            "ReduceL1": lambda x: abs(x).sum(1, x.dtype, keepdims=True),
            "ReduceSumSquare": lambda x: (x * x).sum(1, x.dtype, keepdims=True),
            "ReduceProd": lambda x: x.prod(1, x.dtype, keepdims=True),
        }.items()
    ),
    *(
        Row(
            op,
            any_rows,
            ANY,
            ALONG.replace("{}", op),
            any_zero=True,
            why=SKIPS_NAN,
            right=lambda x, f=f, end=end: f(
                x, 1, keepdims=True, initial=ends(x.dtype)[end]
            ),
        )
        for op, f, end in [("ReduceMin", np.min, 1), ("ReduceMax", np.max, 0)]
    ),
    *onnx("ReduceMean", rows, FLOATS, ALONG, any_zero=True),
    *onnx(
        "ReduceL2",
        any_rows,
        FLOATS,
        ALONG,
        why=OVERFLOWS,
        right=lambda x: norm(x)[:, None],
    ),
    *onnx(
        "ReduceLogSumExp",
        any_rows,
        FLOATS,
        ALONG,
        why="ONNX Runtime loses the lowest finite number",
        right=lambda x: np.logaddexp.reduce(x, 1, keepdims=True),
    ),
    *onnx("ArgMax ArgMin", rows, NUMBERS, "r = {} <axis = 1> (x)"),
    *onnx(
        "ArgMax ArgMin", rows, NUMBERS, "r = {} <axis = 1, select_last_index = 1> (x)"
    ),
    *onnx(
        "CumSum",
        any_rows,
        NUMBERS,
        "a = Constant <value_int = 1> () r = {}(x, a)",
        any_zero=True,
    ),
    *onnx("CumProd", any_rows, NUMBERS, "a = Constant <value_int = 1> () r = {}(x, a)"),
    # ONNX: shapes and data movement
    *onnx("Shape Size Transpose Flatten EyeLike Trilu", any_rows, BITS),
    *onnx("Shape", any_rows, BOOL, f"r = {{}} <start = {LOW}, end = -1> (x)"),
    *onnx(
        "Constant",
        each,
        ("float32",),
        "c = {} <value = float[1] {-0.0}> () r = Mul(x, c)",
    ),
    *onnx(
        "ConstantOfShape",
        any_rows,
        BOOL,
        f"n = Shape(x) r = {{}} <value = int64[1] {{{LOW}}}> (n)",
    ),
    *onnx(
        "Range",
        each,
        BOOL,
        "n = Size(x) a = Constant <value_int = -3> () r = {}(n, a, a)",
    ),
    *onnx(
        "OneHot",
        each,
        ("int64",),
        ints("v", LOW, HIGH) + "d = Constant <value_int = 3> () r = {}(x, d, v)",
    ),
    *onnx("Reshape", any_rows, BITS, ints("n", -1) + "r = {}(x, n)"),
    *onnx(
        "Unsqueeze Squeeze",
        any_rows,
        BITS,
        ints("a", -1, 0) + "s = Unsqueeze(x, a) r = Squeeze(s, a)",
    ),
    *onnx("Expand", any_rows, BITS, ints("n", 2, 1, 1) + "r = {}(x, n)"),
    *onnx(
        "Tile",
        any_rows,
        BITS,
        ints("n", 2, 1) + ints("m", 1, 0) + "r = {}(x, n) s = {}(x, m)",
    ),
    *onnx("Concat", any_rows, BITS, "r = {} <axis = -1> (x, x)"),
    *onnx("Split", indexed, BITS, "r, s = {} <axis = 1, num_outputs = 2> (x)"),
    *onnx(
        "Slice",
        any_rows,
        BITS,
        ints("a", HIGH, LOW)
        + ints("b", LOW, HIGH)
        + ints("c", -1, 2)
        + 'r = {}(x, a, b, "", c)',
    ),
    *onnx("Pad", any_rows, BITS, ints("p", 1, 3, 0, -3) + "r = {}(x, p)"),
    *onnx("Gather", indexed, BITS, "r = {}(x, i)"),
    *(
        row
        for k in (LOW, HIGH)
        for row in onnx(
            "Trilu", any_rows, BOOL, f"k = Constant <value_int = {k}> () r = {{}}(x, k)"
        )
    ),
    *onnx(
        "If",
        each,
        BITS,
        """b = Cast <to = 9> (x) n = Cast <to = 6> (b)
        m = ReduceSum <keepdims = 0> (n) p = Cast <to = 9> (m)
        r = {}(p) <then_branch = f () => (c) { c = Identity(x) },
                   else_branch = g () => (d) { d = Where(b, x, x) }>""",
    ),
    *onnx(
        "Loop",
        each,
        ("float16", "float32", "int64"),
        """n = Size(x)
        r = {}(n, "", x) <body = f (int64 j, bool c, v) => (d, w)
            { d = Identity(c) w = Neg(v) }>""",
    ),
    # Paddle: maps
    *paddle("abs square", each, NUMBERS),
    *paddle("isnan isinf isfinite", each, NUMBERS),
    *paddle("floor ceil round rsqrt reciprocal exp log log1p erf", each, FLOATS),
    *paddle(
        "sqrt",
        each,
        FLOATS,
        why="Paddle's vector code gives NaN for +inf",
        right=lambda x: np.sqrt(x),
    ),
    *paddle(
        "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh", each, FLOATS
    ),
    *paddle("add subtract multiply", pairs, NUMBERS),
    *paddle("minimum maximum", pairs, NUMBERS, any_zero=True),
    *paddle("fmin fmax", pairs, FLOATS, any_zero=True),
    *paddle("fmin", pairs, INDICES, why=INEXACT, right=exactly(min)),
    *paddle("fmax", pairs, INDICES, why=INEXACT, right=exactly(max)),
    *paddle("less_than less_equal greater_than greater_equal", pairs, ANY),
    *paddle("equal not_equal", pairs, WIDE + INTEGERS + BOOL),
    *paddle(
        "equal",
        pairs,
        HALVES,
        why="only f32 and f64 have a tolerance",
        right=lambda x, y: x == y,
    ),
    *paddle("divide", pairs, FLOATS),
    *paddle("divide", divisions, INDICES, lambda x, y: x / y),
    *paddle("remainder", pairs, FLOATS, any_zero=True),
    *paddle("remainder", divisions, INDICES, why=TRAPS, right=exactly(operator.mod)),
    *paddle(
        "floor_divide", divisions, INTEGERS, why=TRAPS, right=exactly(operator.floordiv)
    ),
    *paddle(
        "add_n", same_shapes, NUMBERS, lambda x, y: P.add_n([x, x, y]), any_zero=True
    ),
    *paddle(
        "scale",
        each,
        NUMBERS,
        lambda x: [
            -x,
            (x + 0)[None],
            *(P.scale(x, 70000, -1, is_after) for is_after in (True, False)),
        ],
    ),
    *paddle(
        "increment",
        singles,
        NUMBERS,
        lambda x: P._C_ops.increment(x.reshape([1]), 2049),
    ),
    *paddle(
        "pow",
        each,
        FLOATS,
        lambda x: [P.pow(x, y) for y in EXPONENTS],
        why="Paddle's vector code loses the sign of a zero",
        right=lambda x: [np.power(x, np.full_like(x, y)) for y in EXPONENTS],
    ),
    *paddle("pow", each, INDICES, lambda x: [P.pow(x, y) for y in (0.5, 2.5, 3, 39)]),
    *paddle("elementwise_pow", pairs, UP_TO_F32, P.pow),
    *paddle(
        "elementwise_pow",
        pairs,
        F64,
        P.pow,
        why=HIGHEST_OVERFLOWS,
        right=lambda x, y: x**y,
    ),
    *paddle("elementwise_pow", powers, INDICES, P.pow, **WHOLE_POWER),
    *paddle("clip", each, NUMBERS, lambda x: [P.clip(x, 1), P.clip(x, -1, 2)]),
    *paddle(
        "lerp",
        same_shapes,
        FLOATS,
        lambda x, y: (
            [P.lerp(x, y, w) for w in (0.0, 0.25, 0.75, 1.0)] + [P.lerp(x, x, y)]
        ),
    ),
    *paddle("logical_and logical_or logical_xor", pairs, ANY),
    *paddle("logical_not", each, ANY),
    *paddle("bitwise_and bitwise_or bitwise_xor", pairs, INTEGERS + BOOL),
    *paddle("bitwise_not", each, INTEGERS + BOOL),
    *paddle("where", same_shapes, NUMBERS, lambda x, y: P.where(x < y, x, y)),
    *paddle(
        "cast",
        each,
        ANY,
        lambda x: [x.cast(to) for to in ("bool", "float32", "float64")],
    ),
    *paddle(
        "cast",
        each,
        INDICES,
        lambda x: [x.cast(to) for to in ("int8", "int32", "int64")],
    ),
    *paddle("assign", each, BITS),
    *paddle(
        "assign_out",
        same_shapes,
        BITS,
        lambda x, y: P._C_ops.assign_out_(x, P.assign(y)),
    ),
    *paddle("share_data", each, BITS, lambda x: x.detach()),
    *paddle(
        "dropout",
        rows,
        FLOATS,
        lambda x: F.dropout(x, 0.1, training=False, mode="downscale_in_infer"),
    ),
    # Paddle: activations
    *paddle("relu relu6 elu celu selu", each, FLOATS, any_zero=True),
    *paddle("hardswish", each, FLOATS, why=HIGHEST_OVERFLOWS, right=hard_swish),
    *paddle("gelu", each, FLOATS, why=HIGHEST_OVERFLOWS, right=gelu, any_zero=True),
    *paddle(
        "leaky_relu sigmoid silu swish hardsigmoid hardtanh softsign", each, FLOATS
    ),
    *paddle("leaky_relu", each, FLOATS, lambda x: F.leaky_relu(x, -70000.0)),
    *paddle("gelu", each, FLOATS, lambda x: F.gelu(x, approximate=True)),
    *paddle(
        "prelu",
        same_shapes,
        FLOATS,
        lambda x, y: P._C_ops.prelu(x[None], y[None], "NCHW", "element"),
    ),
    *paddle("softmax", any_rows, FLOATS),
    *paddle(
        "log_softmax",
        any_rows,
        FLOATS,
        why="Paddle for CPUs stops at -64",
        right=log_softmax,
    ),
    # Paddle: norms
    *paddle(
        "layer_norm",
        channels,
        FLOATS,
        lambda x, y, z: P._C_ops.layer_norm(x.transpose([0, 2, 1]), y, z, 1e-5, 2),
    ),
    *paddle(
        "batch_norm",
        channels,
        FLOATS,
        lambda x, y, z: F.batch_norm(x, y, y.abs(), y, z, data_format="NCL"),
    ),
    *paddle(
        "instance_norm",
        channels,
        FLOATS,
        lambda x, y, z: F.instance_norm(x, weight=y, bias=z),
    ),
    *paddle(
        "group_norm",
        channels,
        FLOATS,
        lambda x, y, z: F.group_norm(x, 1, weight=y, bias=z, data_format="NCL"),
    ),
    # Paddle: along axes
    *paddle("sum", any_rows, NUMBERS + BOOL, lambda x: P.sum(x, 1), any_zero=True),
    *paddle("prod", any_rows, NUMBERS, lambda x: P.prod(x, 1)),
    *paddle("mean", any_rows, FLOATS, lambda x: P.mean(x, 1), any_zero=True),
    *paddle("mean_all", singles, FLOATS, lambda x: P._C_ops.mean_all(x), any_zero=True),
    *paddle("min", rows, NUMBERS, lambda x: P.min(x, 1), any_zero=True),
    *paddle("max", rows, NUMBERS, lambda x: P.max(x, 1), any_zero=True),
    *paddle("amin", rows, NUMBERS, lambda x: P.amin(x, 1), any_zero=True),
    *paddle("amax", rows, NUMBERS, lambda x: P.amax(x, 1), any_zero=True),
    *paddle("any", any_rows, ("bool", "float32", "int64"), lambda x: P.any(x, 1)),
    *paddle("all", any_rows, ("bool", "float32", "int64"), lambda x: P.all(x, 1)),
    *paddle("logsumexp", any_rows, FLOATS, lambda x: P.logsumexp(x, 1)),
    *paddle(
        "p_norm", any_rows, FLOATS, lambda x: [P.linalg.norm(x, p, 1) for p in (0, 1)]
    ),
    *paddle(
        "p_norm",
        any_rows,
        WIDE,
        lambda x: P.linalg.norm(x.isnan().cast(x.dtype), -INF, 1),
    ),
    *paddle(
        "p_norm",
        rows,
        FLOATS,
        lambda x: P.linalg.norm(x, 2, 1),
        why=OVERFLOWS,
        right=norm,
    ),
    *paddle(
        "p_norm",
        rows,
        FLOATS,
        lambda x: [P.linalg.norm(x, p, 1) for p in (INF, -INF)],
        why=SKIPS_NAN,
        right=lambda x: [abs(x).max(1), abs(x).min(1)],
    ),
    *paddle(
        "frobenius_norm",
        rows,
        FLOATS,
        lambda x: P.linalg.norm(x[:, None], "fro", [1, 2]),
        why=OVERFLOWS,
        right=norm,
    ),
    *paddle("argmax", rows, INDICES, lambda x: P.argmax(x, 1)),
    *paddle("argmin", rows, INDICES, lambda x: P.argmin(x, 1)),
    *paddle(
        "argmax argmin",
        rows,
        FLOATS,
        lambda x: [P.argmax(x, 1), P.argmin(x, 1)],
        why="Paddle takes the largest finite number for an infinity",
        right=lambda x: [np.fmax(x, -INF).argmax(1), np.fmin(x, INF).argmin(1)],
    ),
    *paddle("cumsum", any_rows, NUMBERS, lambda x: P.cumsum(x, 1), any_zero=True),
    *paddle("cumprod", any_rows, NUMBERS, lambda x: P.cumprod(x, 1)),
    *paddle("kthvalue", rows, NUMBERS, lambda x: P.kthvalue(x, 1, 1)[0], any_zero=True),
    *paddle(
        "histogram",
        each,
        WIDE + INDICES,
        lambda x: P.histogram(x, 5, -2, 3),
        why="the counts of nothing are not i64 in Paddle",
        right=lambda x: np.histogram(x, 5, (-2, 3))[0],
    ),
    *paddle("histogram", singles, INDICES, lambda x: P.histogram(x, 2, 0.5, 2.9)),
    *paddle("inverse", matrices, WIDE, any_zero=True),
    *paddle(
        "matrix_rank",
        matrices,
        WIDE,
        lambda x: [P.linalg.matrix_rank(x, tol) for tol in (0.1, -1.0)],
    ),
    *paddle(
        "matrix_rank_tol",
        matrices,
        WIDE,
        lambda x: P.linalg.matrix_rank(x, x[:, 0, 0].abs() / 2),
    ),
    *paddle(
        "matrix_rank_atol_rtol",
        matrices,
        WIDE,
        lambda x: P.linalg.matrix_rank(x, atol=0.1, rtol=0.75),
    ),
    # Paddle: shapes and data movement
    *paddle(
        "full",
        each,
        FLOATS,
        lambda x: [P.full([2], v, x.dtype) for v in (NAN, -INF, -0.0, 65504)],
    ),
    *paddle("full_like", any_rows, FLOATS, lambda x: P.full_like(x, -INF)),
    *paddle("fill", any_rows, FLOATS, lambda x: P._C_ops.fill_(P.assign(x), -INF)),
    *paddle(
        "full_with_tensor",
        indexed,
        BITS,
        lambda x, i: P.full(P.shape(i), x[-1, 0], x.dtype),
    ),
    *paddle(
        "assign_value",
        each,
        BOOL,
        lambda x: (
            [P.assign(specials(t)) for t in ("float32", "int32")]
            + [P.assign(np.array([LOW, 2**53]))]
        ),
    ),
    *paddle(
        "arange",
        each,
        BOOL,
        lambda x: [P.arange(P.numel(x), -3, -2, t) for t in INDICES],
    ),
    *paddle("eye", any_rows, BOOL, lambda x: P.eye(P.shape(x)[0], P.shape(x)[1])),
    *paddle("one_hot", each, INDICES, lambda x: F.one_hot(P.clip(x, 0, 2), 3)),
    *paddle("shape", any_rows, BOOL, lambda x: P._C_ops.shape(x)),
    *paddle("shape64", any_rows, BOOL, lambda x: P.shape(x)),
    *paddle("numel flatten tril triu", any_rows, BITS),
    *paddle("reshape full_int_array", rows, BITS, lambda x: x.reshape([0, 1, -1])),
    *paddle(
        "unsqueeze squeeze", any_rows, BITS, lambda x: x.unsqueeze([0, -1]).squeeze(0)
    ),
    *paddle("transpose", any_rows, BITS, lambda x: x.transpose([1, 0])),
    *paddle("expand", any_rows, BITS, lambda x: x.expand([2, -1, -1])),
    *paddle("expand_as", indexed, BITS, lambda x, i: x[:1].expand_as(x)),
    *paddle("broadcast_tensors", pairs, BITS, lambda x, y: P.broadcast_tensors([x, y])),
    *paddle("tile", any_rows, BITS, lambda x: P.tile(x, [2, 1, 2])),
    *paddle("concat builtin.combine", any_rows, BITS, lambda x: P.concat([x, x], -1)),
    *paddle("stack", any_rows, BITS, lambda x: P.stack([x, x], 1)),
    *paddle("split builtin.split", indexed, BITS, lambda x, i: P.split(x, [1, -1], 1)),
    *paddle("split_with_num", indexed, BITS, lambda x, i: P.split(x, 2, 1)),
    *paddle(
        "slice", any_rows, BITS, lambda x: P.slice(x, [0, 1], [-2, LOW], [HIGH, -1])
    ),
    *paddle("strided_slice", any_rows, BITS, lambda x: x[::-2, 1::2]),
    *paddle(
        "set_value",
        rows,
        FLOATS,
        lambda x: P.static.setitem(P.assign(x), np.s_[:, ::2], -INF),
    ),
    *paddle(
        "set_value_with_tensor",
        indexed,
        BITS,
        lambda x, i: P.static.setitem(P.assign(x), np.s_[::-1], x),
    ),
    *paddle("gather", indexed, BITS, lambda x, i: P.gather(x, i)),
    *paddle("index_select", indexed, BITS, lambda x, i: P.index_select(x, i)),
    *paddle(
        "embedding",
        indexed,
        FLOATS,
        lambda x, i: P._C_ops.embedding(P.clip(i, 0), x, 1, False),
    ),
    *paddle(
        "if",
        singles,
        ("float32", "int64"),
        lambda x: P.static.nn.cond(P.any(x > 1), lambda: x * x, lambda: x - x),
    ),
    *paddle(
        "while",
        each,
        ("float32", "int64"),
        lambda x: P.static.nn.while_loop(
            lambda n, v: n < 2, lambda n, v: (n + 1, v * v), [P.zeros([], "int64"), x]
        )[1],
    ),
]
