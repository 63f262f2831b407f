"""The ops of indexing, images, losses and quantisation, with special values."""

import ml_dtypes
import numpy as np
import paddle as P
import paddle.nn.functional as F
from paddle_cases import linear
from special_formulas import log_softmax
from special_inputs import (
    BITS,
    BYTES,
    FLOATS,
    INDICES,
    NUMBERS,
    UP_TO_F32,
    each,
    images,
    indexed,
    labelled,
    pairs,
    rows,
    tame_images,
)
from special_rows import SKIPS_NAN, Row, ints, onnx, paddle

F32 = ("float32",)
SQUARE = "<kernel_shape = [2, 2]>"
COLUMN = ints("a", 1) + "j = Unsqueeze(i, a) "
HALF = "h = Constant <value_float = 0.5> () "
FP8 = {17: ml_dtypes.float8_e4m3fn, 19: ml_dtypes.float8_e5m2}


def as_fp8(dtype, saturates):
    def right(x):
        largest = float(ml_dtypes.finfo(dtype).max) if saturates else np.inf
        return x.clip(-largest, largest).astype(float).astype(dtype).astype(x.dtype)

    return right


E5M2_OVERFLOWS = {
    "why": "ONNX Runtime gives NaN for some numbers that round to infinity",
    "right": as_fp8(FP8[19], False),
}


def greatest(x):
    return x.max((2, 3), keepdims=True)


def unit_rows(x):
    norm = np.sqrt((x * x).sum(-1, keepdims=True))
    return np.where(norm == 0, 0, x / norm)


def surprise(x, i):
    """Another class's logit of +inf leaves the label no chance."""
    own, loss = (np.take_along_axis(z, i[:, None], 1) for z in (x, -log_softmax(x)))
    is_lost = (x.max(1, keepdims=True) == np.inf) & (own < np.inf)
    return np.where(is_lost, np.inf, loss)


def interpolated(*modes, **options):
    return lambda x: [F.interpolate(x, [3, 1], mode=mode, **options) for mode in modes]


TABLE = [
    # ONNX: indexing
    *onnx("GatherElements", labelled, BITS, COLUMN + "r = {} <axis = 1> (x, j)"),
    *onnx("GatherND", indexed, BITS, COLUMN + "r = {}(x, j)"),
    *onnx(
        "ScatterElements",
        labelled,
        BITS,
        COLUMN + ints("b", 0) + "v = Slice(x, b, a, a) r = {} <axis = 1> (x, j, v)",
    ),
    *onnx(
        "ScatterND",
        indexed,
        ("float32", *INDICES),
        COLUMN + 'v = Gather(x, i) r = {} <reduction = "add"> (x, j, v)',
        any_zero=True,
    ),
    *onnx(
        "TensorScatter",
        images,
        BITS,
        "t = Transpose <perm = [0, 1, 3, 2]> (x) r = {}(x, t)",
    ),
    *onnx(
        "ReverseSequence",
        labelled,
        BITS,
        "r = {} <batch_axis = 0, time_axis = 1> (x, i)",
    ),
    *onnx(
        "TopK", rows, NUMBERS + BYTES, ints("k", 1) + "r, s = {} <largest = 0> (x, k)"
    ),
    *onnx(
        "Hardmax",
        rows,
        FLOATS,
        why="ONNX Runtime gives only zeros for a row of NaN",
        right=lambda x: np.eye(x.shape[1], dtype=x.dtype)[x.argmax(1)],
    ),
    # ONNX: images
    *onnx(
        "MaxPool",
        images,
        FLOATS + BYTES,
        f"r = {{}} {SQUARE} (x)",
        why=SKIPS_NAN,
        right=greatest,
        any_zero=True,
    ),
    *onnx(
        "AveragePool LpPool",
        tame_images,
        UP_TO_F32,
        f"r = {{}} {SQUARE} (x)",
        any_zero=True,
    ),
    *onnx(
        "GlobalLpPool",
        images,
        FLOATS,
        why="ONNX Runtime lacks it in this opset",
        right=lambda x: np.sqrt((x * x).sum((2, 3), keepdims=True)),
    ),
    *onnx(
        "MaxUnpool",
        tame_images,
        UP_TO_F32,
        f"v, j = MaxPool {SQUARE} (x) r = {{}} {SQUARE} (v, j)",
        any_zero=True,
    ),
    *onnx(
        "Col2Im",
        images,
        UP_TO_F32,
        ints("n", 0, 2, 2)
        + ints("m", 3)
        + ints("k", 2)
        + "c = Reshape(x, n) r = {}(c, m, k)",
        any_zero=True,
    ),
    *onnx(
        "Resize",
        images,
        UP_TO_F32 + BYTES,
        ints("n", 3, 5) + 'r = {} <axes = [2, 3]> (x, "", "", n)',
    ),
    *onnx(
        "Resize",
        tame_images,
        UP_TO_F32,
        ints("n", 4) + 'r = {} <axes = [3], mode = "linear"> (x, "", "", n)',
        any_zero=True,
    ),
    *onnx(
        "GridSample",
        tame_images,
        F32,
        'r = {} <mode = "nearest"> (x, x)',
        any_zero=True,
    ),
    *onnx(
        "SpaceToDepth DepthToSpace",
        images,
        FLOATS,
        "s = SpaceToDepth <blocksize = 2> (x) r = DepthToSpace <blocksize = 2> (s)",
    ),
    *onnx(
        "CenterCropPad", images, BITS, ints("n", 1, 5) + "r = {} <axes = [2, 3]> (x, n)"
    ),
    # ONNX: norms and losses
    *onnx("LRN", tame_images, UP_TO_F32, "r = {} <size = 3> (x)"),
    *onnx(
        "LpNormalization",
        tame_images,
        FLOATS,
        why="the library's squares underflow",
        right=unit_rows,
        any_zero=True,
    ),
    *onnx(
        "MeanVarianceNormalization",
        tame_images,
        FLOATS,
        why="ONNX Runtime gives NaN for equal elements",
        right=lambda x: (x - x.mean()) / (x.std() + 1e-9),
        any_zero=True,
    ),
    *onnx(
        "RotaryEmbedding",
        tame_images,
        F32,
        ints("a", 3)
        + "c = ReduceMax(x, a) "
        + ints("n", 0, 2, 1)
        + "w = Reshape(c, n) r = {}(x, w, w)",
        any_zero=True,
    ),
    *onnx(
        "NegativeLogLikelihoodLoss",
        labelled,
        FLOATS,
        'r = {} <reduction = "none"> (x, i)',
    ),
    *onnx(
        "SoftmaxCrossEntropyLoss",
        labelled,
        FLOATS,
        'r = {} <reduction = "none"> (x, i)',
        why="ONNX Runtime gives NaN for +inf, and for f64 a number for NaN",
        right=lambda x, i: surprise(x, i)[:, 0],
        any_zero=True,
    ),
    # ONNX: storage types
    *onnx(
        "BitShift",
        pairs,
        BYTES,
        'r = {} <direction = "LEFT"> (x, y) s = {} <direction = "RIGHT"> (x, y)',
    ),
    *onnx("BitCast", each, F32, "r = {} <to = 6> (x)"),
    *onnx("Cast", each, INDICES, "r = {} <to = 2> (x)"),
    *onnx("Cast", each, BYTES, "r = {} <to = 3> (x) s = {} <to = 10> (x)"),
    *(
        row
        for code in FP8
        for saturate in (0, 1)
        for row in onnx(
            "Cast",
            each,
            FLOATS,
            f"q = Cast <to = {code}, saturate = {saturate}> (x) r = CastLike(q, x)",
            **(E5M2_OVERFLOWS if (code, saturate) == (19, 0) else {}),
        )
    ),
    *onnx(
        "QuantizeLinear DequantizeLinear",
        each,
        F32,
        HALF + "r = QuantizeLinear(x, h) s = DequantizeLinear(r, h)",
    ),
    *onnx("DynamicQuantizeLinear", tame_images, F32, "r, s, u = {}(x)"),
    # Paddle: indexing
    *paddle("gather_nd", indexed, BITS, lambda x, i: P.gather_nd(x, i[:, None])),
    *paddle(
        "take_along_axis",
        labelled,
        NUMBERS,
        lambda x, i: P._C_ops.take_along_axis(x, i[:, None], 1),
    ),
    *paddle(
        "index_sample", labelled, NUMBERS, lambda x, i: P.index_sample(x, i[:, None])
    ),
    *paddle(
        "embedding_with_scaled_gradient",
        indexed,
        FLOATS,
        lambda x, i: P._C_ops.embedding_with_scaled_gradient(P.clip(i, 0), x, 1),
    ),
    *paddle(
        "put_along_axis",
        labelled,
        NUMBERS,
        lambda x, i: [
            P._C_ops.put_along_axis(x, i[:, None], x[:, :1], 1, reduce, True)
            for reduce in ("assign", "add", "mul")
        ],
    ),
    *paddle(
        "scatter",
        indexed,
        NUMBERS,
        lambda x, i: [
            P.scatter(x, i, P.gather(x, i), is_set) for is_set in (True, False)
        ],
    ),
    *paddle(
        "scatter_nd_add",
        indexed,
        NUMBERS,
        lambda x, i: P._C_ops.scatter_nd_add(x, i[:, None], P.gather(x, i)),
        any_zero=True,
    ),
    *paddle(
        "index_add",
        indexed,
        NUMBERS,
        lambda x, i: P.index_add(x, i, 0, P.gather(x, i)),
        any_zero=True,
    ),
    *paddle("index_put", indexed, BITS, lambda x, i: P.index_put(x, (i,), x[0, ::-1])),
    *paddle(
        "argsort",
        rows,
        NUMBERS,
        lambda x: [P._C_ops.argsort(x, 1, is_down, True) for is_down in (False, True)],
    ),
    *paddle(
        "topk",
        images,
        NUMBERS,
        lambda x: [P.topk(x, 1, largest=is_top)[0] for is_top in (False, True)],
        any_zero=True,
    ),
    # Paddle: images
    *paddle("pad", rows, NUMBERS, lambda x: F.pad(x, [1, 0, 0, 2], value=-7.0)),
    *paddle("pad3d", images, NUMBERS, lambda x: F.pad(x, [1, 0, 0, 1], "reflect")),
    *paddle("flip", rows, BITS, lambda x: P.flip(x, 0)),
    *paddle("roll", rows, BITS, lambda x: P.roll(x, -4, 1)),
    *paddle(
        "pixel_unshuffle pixel_shuffle",
        images,
        FLOATS,
        lambda x: F.pixel_shuffle(F.pixel_unshuffle(x.reshape([-1, 1, 2, 2]), 2), 2),
    ),
    *paddle(
        "pool2d",
        images,
        FLOATS,
        lambda x: F.max_pool2d(x, 2),
        why=SKIPS_NAN,
        right=greatest,
        any_zero=True,
    ),
    *paddle(
        "pool3d",
        tame_images,
        FLOATS,
        lambda x: F.avg_pool3d(x[:, None], [1, 2, 2]),
        any_zero=True,
    ),
    *paddle(
        "max_pool2d_with_index unpool",
        tame_images,
        FLOATS,
        lambda x: F.max_unpool2d(
            *F.max_pool2d(x.reshape([-1, 1, 2, 2]), 2, return_mask=True), 2
        ),
        any_zero=True,
    ),
    *paddle(
        "max_pool3d_with_index",
        tame_images,
        FLOATS,
        lambda x: F.max_pool3d(x[:, None], [1, 2, 2], return_mask=True),
        any_zero=True,
    ),
    *paddle(
        "unfold fold",
        tame_images,
        FLOATS,
        lambda x: F.fold(
            F.unfold(x[-1:].reshape([1, 1, 2, 2]), [1, 2]), [2, 2], [1, 2]
        ),
        any_zero=True,
    ),
    *paddle("nearest_interp", images, FLOATS + BYTES, interpolated("nearest")),
    *paddle(
        "bilinear_interp",
        tame_images,
        FLOATS,
        interpolated("bilinear", align_corners=True),
        any_zero=True,
    ),
    *paddle(
        "bicubic_interp",
        tame_images,
        FLOATS,
        interpolated("bicubic", align_corners=True),
        any_zero=True,
    ),
    *paddle(
        "interp_antialias",
        tame_images,
        FLOATS,
        interpolated("bilinear", antialias=True),
        any_zero=True,
    ),
    *paddle(
        "linear_interp",
        tame_images,
        FLOATS,
        lambda x: F.interpolate(x[:, 0], [4], mode="linear"),
        any_zero=True,
    ),
    *paddle(
        "trilinear_interp",
        tame_images,
        FLOATS,
        lambda x: F.interpolate(x[:, None], [1, 2, 4], mode="trilinear"),
        any_zero=True,
    ),
    *paddle(
        "grid_sample",
        tame_images,
        FLOATS,
        lambda x: F.grid_sample(x, x, "nearest"),
        any_zero=True,
    ),
    # Paddle: losses and quantisation
    *paddle(
        "cross_entropy_with_softmax",
        labelled,
        FLOATS,
        lambda x, i: P._C_ops.cross_entropy_with_softmax(
            x, i[:, None], False, True, True, -100, 1
        )[1],
        why="Paddle for CPUs stops at 64",
        right=surprise,
        any_zero=True,
    ),
    *paddle(
        "nll_loss",
        labelled,
        FLOATS,
        lambda x, i: P._C_ops.nll_loss(x, i, None, -100, "none")[0],
    ),
    *paddle(
        "bce_loss",
        tame_images,
        FLOATS,
        lambda x: P._C_ops.bce_loss(x.clip(0, 1), x.flip(3)),
        any_zero=True,
    ),
    *paddle(
        "sigmoid_cross_entropy_with_logits",
        tame_images,
        FLOATS,
        lambda x: P._C_ops.sigmoid_cross_entropy_with_logits(
            x, x.flip(3).clip(0, 1), None, False, -100
        ),
        any_zero=True,
    ),
    *paddle("label_smooth", rows, UP_TO_F32, lambda x: F.label_smooth(x, None, 0.25)),
    *paddle(
        "quantize_linear",
        each,
        F32,
        lambda x: [
            linear(P._C_ops.quantize_linear, x, P.full([1], 254.0), round_type=t)
            for t in (0, 1)
        ],
        any_zero=True,
    ),
    *paddle(
        "dequantize_linear",
        each,
        F32,
        lambda x: linear(P._C_ops.dequantize_linear, x, P.full([1], 63.5)),
        why="Paddle runs the kernel of quantize_linear for it",
        right=lambda x: x / 2,
    ),
    *(
        Row(
            "cast",
            each,
            FLOATS,
            lambda x, t=t: x.cast(t.__name__).cast(x.dtype),
            why="Paddle for CPUs saturates only some numbers",
            right=as_fp8(t, True),
        )
        for t in FP8.values()
    ),
]
