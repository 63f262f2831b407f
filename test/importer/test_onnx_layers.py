"""ONNX's pools, resizes, scatters, losses and quantisations, with dynamic extents.

They are compared with ONNX Runtime. ONNX's own cases have only static ones.
"""

import re

import numpy as np
import pytest

from tools import DEVICE, Failed, normal, opk_import, rng, run, save_onnx, tool

# One kernel serves every shape, which compiles eight times as fast.
FAST = ("--schedule=fallback",)


def sweep(key, *cases):
    return [pytest.param(case, marks=pytest.mark.sweep(key)) for case in cases]


WINDOWS = sweep(
    "windows",
    "kernel_shape = [3, 2], strides = [2, 1], pads = [1, 0, 2, 1]",
    "kernel_shape = [2, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1",
    "kernel_shape = [2, 2], strides = [3, 1], dilations = [1, 3], ceil_mode = 1",
    'kernel_shape = [3, 4], strides = [2, 3], auto_pad = "SAME_UPPER"',
    'kernel_shape = [3, 4], strides = [2, 3], auto_pad = "SAME_LOWER"',
    'kernel_shape = [3, 2], strides = [2, 2], auto_pad = "VALID"',
)


@pytest.mark.parametrize("window", WINDOWS)
def test_pools(check, window):
    model = f"""(float[N,C,H,W] x) => (a, b, c, d, e, f, g) {{
        a = MaxPool <{window}> (x)
        b, c = MaxPool <{window}> (x)
        unused, d = MaxPool <{window}, storage_order = 1> (x)
        e = AveragePool <{window}> (x)
        f = AveragePool <{window}, count_include_pad = 1> (x)
        g = LpPool <{window}, p = 3> (x)
    }}"""
    check(model, [normal(2, 3, 5, 8)], [normal(1, 1, 6, 7)], opset=19, options=FAST)


def test_unpooling(check):
    model = """(float[N,2,H,W] x) => (a, b, c) {
        shape = Shape(x)
        y, i = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)
        a = MaxUnpool <kernel_shape = [2, 2], strides = [2, 2]> (y, i, shape)
        b = GlobalLpPool <p = 3> (x)
        c = LRN <size = 3, alpha = 0.5> (x)
    }"""
    check(model, [normal(2, 2, 5, 4)], [normal(1, 2, 2, 7)], options=FAST)


def test_col2im(check):
    model = """(float[N,12,L] x, float[H,W] like) => (y) <int64[2] block = {2, 3}> {
        image = Shape(like)
        y = Col2Im <strides = [1, 2], pads = [1, 0, 0, 1]> (x, image, block)
    }"""
    calls = [normal(2, 12, 6), normal(3, 4)], [normal(1, 12, 12), normal(4, 7)]
    check(model, *calls, options=FAST)


def resizing(mode, coordinates, more=""):
    return f'mode = "{mode}", coordinate_transformation_mode = "{coordinates}"{more}'


COORDINATES = "half_pixel pytorch_half_pixel half_pixel_symmetric asymmetric"
RESIZES = [
    *sweep(
        "nearest",
        *(
            resizing("nearest", coordinates, f', nearest_mode = "{rounding}"')
            for coordinates in ("half_pixel", "asymmetric", "align_corners")
            for rounding in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
        ),
    ),
    *sweep(
        "smooth",
        *(
            resizing(mode, coordinates)
            for coordinates in [*COORDINATES.split(), "align_corners"]
            for mode in ("linear", "cubic")
        ),
        resizing("cubic", "half_pixel", ", exclude_outside = 1, cubic_coeff_a = -0.5"),
        resizing("linear", "half_pixel", ", antialias = 1"),
        resizing("cubic", "half_pixel", ", antialias = 1, exclude_outside = 1"),
    ),
]


@pytest.mark.parametrize("options", RESIZES)
def test_resize(check, options):
    model = f"""(float[N,2,H,W] x, float[A,B] like) => (a, b, c)
        <float[4] exact = {{1, 1, 2, 0.5}}, float[4] rough = {{1, 1, 0.7, 1.3}}> {{
        outer = Shape <end = 2> (x)
        inner = Shape(like)
        sizes = Concat <axis = 0> (outer, inner)
        a = Resize <{options}> (x, "", "", sizes)
        b = Resize <{options}> (x, "", exact)
        c = Resize <{options}> (x, "", rough)
    }}"""
    calls = [normal(2, 2, 10, 6), normal(4, 9)], [normal(1, 2, 4, 5), normal(8, 1)]
    check(model, *calls, opset=19, options=FAST)


def test_nearest_on_a_boundary_is_exact(check):
    """41 times the f32 that is nearest to 2 / 82 is less than 1."""
    options = resizing("nearest", "asymmetric", ', nearest_mode = "floor"')
    model = f"""(float[2] x) => (y) <int64[1] sizes = {{82}}> {{
        y = Resize <{options}> (x, "", "", sizes)
    }}"""
    check(model, [normal(2)])


@pytest.mark.parametrize("policy", sweep("policy", "not_larger", "not_smaller"))
def test_resize_keeps_a_dynamic_aspect_ratio(check, policy):
    model = f"""(float[1,1,H,W] x) => (y) <int64[2] sizes = {{6, 9}}> {{
        y = Resize <mode = "linear", axes = [2, 3],
                    keep_aspect_ratio_policy = "{policy}"> (x, "", "", sizes)
    }}"""
    check(model, [normal(1, 1, 4, 5)], [normal(1, 1, 3, 8)], options=FAST)


def test_crop_and_resize_takes_its_region_from_the_device(check):
    options = resizing("linear", "tf_crop_and_resize", ", extrapolation_value = 9.0")
    model = f"""(float[H,W] x, float[4] roi) => (y) <int64[2] sizes = {{1, 5}}> {{
        y = Resize <{options}> (x, roi, "", sizes)
    }}"""
    check(model, [normal(4, 6), np.float32([0.2, -0.3, 0.9, 0.8])], options=FAST)


GRIDS = sweep(
    "grid",
    *(
        f'mode = "{mode}", padding_mode = "{padding}", align_corners = {aligned}'
        for mode in ("nearest", "linear", "cubic")
        for padding in ("zeros", "border", "reflection")
        for aligned in (0, 1)
    ),
)


@pytest.mark.parametrize("options", GRIDS)
def test_grid_sample(check, options):
    model = f"""(float[N,C,H,W] x, float[N,A,B,2] grid) => (y) {{
        y = GridSample <{options}> (x, grid)
    }}"""
    check(model, [normal(2, 3, 4, 5), normal(2, 6, 7, 2)], opset=20, options=FAST)


@pytest.mark.parametrize("reduction", sweep("scatter", "none", "add", "mul", "max"))
def test_indexing(check, reduction):
    model = f"""(float[A,B] x, int64[C,D] i, float[C,D] u, int64[C,1] j, float[C,B] v)
        => (a, b, c, d) {{
        a = GatherElements(x, i)
        b = ScatterElements <reduction = "{reduction}"> (x, i, u)
        c = GatherND(x, j)
        d = ScatterND <reduction = "{reduction}"> (x, j, v)
    }}"""
    i, j = rng.integers(-3, 3, (5, 2)), rng.integers(-3, 3, (5, 1))
    check(model, [normal(3, 4), i, normal(5, 2), j, normal(5, 4)], options=FAST)


@pytest.mark.parametrize("mode", sweep("cache", "linear", "circular"))
def test_tensor_scatter(check, mode):
    model = f"""(float[B,2,T,3] cache, float[B,2,S,3] new, int64[B] starts) => (y) {{
        y = TensorScatter <mode = "{mode}"> (cache, new, starts)
    }}"""
    starts = [0, 3] if mode == "linear" else [4, 11]
    inputs = [normal(2, 2, 5, 3), normal(2, 2, 2, 3), starts]
    check(model, inputs, opset=24, options=FAST)


def test_top_k_takes_k_from_a_shape(check):
    model = """(float[N,M] x, float[K] like) => (values, indices) {
        k = Shape(like)
        values, indices = TopK <axis = 0, largest = 0> (x, k)
    }"""
    ties = normal(9, 2).round()
    check(model, [ties, normal(4)], [normal(3, 1), normal(3)], options=FAST)


@pytest.mark.parametrize("reduction", sweep("loss", "none", "sum", "mean"))
def test_losses(check, reduction):
    options = f'reduction = "{reduction}", ignore_index = -1'
    model = f"""(float[N,C,D] x, int64[N,D] labels, float[C] w) => (a, b, c) {{
        a, b = SoftmaxCrossEntropyLoss <{options}> (x, labels, w)
        c = NegativeLogLikelihoodLoss <{options}> (x, labels)
    }}"""
    inputs = [normal(3, 4, 5), rng.integers(-1, 4, (3, 5)), abs(normal(4))]
    check(model, inputs, options=FAST)


def test_a_norm_whose_squares_overflow_gives_nan(tmp_path):
    graph = """(float[1,1,2] x, float[1] w) => (a, b, c, d, e) {
        a = InstanceNormalization(x, w, w)
        b = GroupNormalization <num_groups = 1> (x, w, w)
        c, mean, variance = BatchNormalization <training_mode = 1> (x, w, w, w, w)
        d = MeanVarianceNormalization <axes = [2]> (x)
        e = LRN <size = 1> (x)
    }"""
    program = opk_import(save_onnx(tmp_path, graph, 21), tmp_path / "model.mlir")
    results = run(program, [np.float32([[[1e30, -1e30]]]), np.float32([1])], 5)
    assert np.isnan(results).all(), results


def test_quantisation(check):
    model = """(float[N,C] x, float[C] scale, uint8[C] zero, float[N,G] scales)
        => (a, b, c, d, e, f, g) {
        a = QuantizeLinear(x, scale, zero)
        b = DequantizeLinear(a, scale, zero)
        c = QuantizeLinear <block_size = 4, output_dtype = 3> (x, scales)
        d = DequantizeLinear <block_size = 4> (c, scales)
        e, f, g = DynamicQuantizeLinear(x)
    }"""
    zero = rng.integers(0, 256, 6).astype(np.uint8)
    inputs = [normal(3, 6) * 50, abs(normal(6)), zero, abs(normal(3, 2))]
    check(model, inputs, opset=21, options=FAST)


def test_rotary_embedding_and_rearrangements(check):
    model = """(float[B,4,S,D] x, float[P,2] cos, float[P,2] sin, int64[B,S] at)
        => (a, b, c, d) <int64[2] sizes = {5, 3}> {
        a = RotaryEmbedding <rotary_embedding_dim = 4> (x, cos, sin, at)
        b = DepthToSpace <blocksize = 2> (x)
        c = SpaceToDepth <blocksize = 2> (x)
        d = CenterCropPad <axes = [2, 3]> (x, sizes)
    }"""
    inputs = [normal(2, 4, 2, 6), normal(7, 2), normal(7, 2), [[6, 0], [2, 3]]]
    check(model, inputs, opset=23, options=FAST)


def explained(folder, body):
    graph = f"""(float[2,8,16,16] x) => (y)
        <float[4] twice = {{1, 1, 2, 2}}, float step = {{0.1}}> {{ {body} }}"""
    program = opk_import(save_onnx(folder, graph), folder / "model.mlir")
    options = f"--device={DEVICE}", "--input=2x8x16x16xf32", "--explain"
    return tool("opk-run", program, *options)


@pytest.mark.parametrize(
    "body",
    sweep(
        "fusion",
        "y = MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (a)",
        "y = AveragePool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (a)",
        "q = QuantizeLinear(a, step) y = DequantizeLinear(q, step)",
        "y = LRN <size = 3> (a)",
    ),
)
def test_a_layer_is_one_launch(tmp_path, body):
    assert explained(tmp_path, f"a = Relu(x) {body}").count("launch ") == 1


@pytest.mark.parametrize("mode", sweep("fusion", "nearest", "linear"))
def test_a_resize_stores_nothing_as_large_as_its_image(tmp_path, mode):
    plan = explained(tmp_path, f'y = Resize <mode = "{mode}"> (x, "", twice)')
    assert int(re.search(r"workspace: (\d+)", plan)[1]) < 2 * 8 * 16 * 16 * 4


@pytest.mark.parametrize(
    ("body", "op"),
    [
        ("y = NegativeLogLikelihoodLoss(x, i)", "gather_along"),
        ("u = Unsqueeze(x, one) y = TensorScatter(u, u, i)", "scatter_along"),
    ],
)
def test_a_negative_label_or_start_is_a_data_error(tmp_path, body, op):
    graph = f"(float[2,3] x, int64[2] i) => (y) <int64[1] one = {{1}}> {{ {body} }}"
    program = opk_import(save_onnx(tmp_path, graph, 24), tmp_path / "model.mlir")
    with pytest.raises(Failed, match=rf"data error in opk\.{op}"):
        run(program, [normal(2, 3), np.array([0, -1])], 1)
