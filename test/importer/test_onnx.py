"""Small ONNX models, compared with ONNX Runtime."""

import numpy as np
import onnx
import pytest

from tools import (
    DEVICE,
    Failed,
    assert_agree,
    compiled,
    normal,
    opk_import,
    ops_in,
    rng,
    run,
    save_onnx,
    tool,
)


class TestSameNamesThatDiffer:
    def test_empty_axes_mean_all_unless_noop(self, check):
        model = """(float[2,3] x) => (float all, float[2,3] none, float[2,3] size)
            <int64[0] axes = {}> {
            all = ReduceSum <keepdims = 0> (x, axes)
            none = ReduceSum <noop_with_empty_axes = 1> (x, axes)
            size = ReduceL1 <noop_with_empty_axes = 1> (x, axes)
        }"""
        check(model, [normal(2, 3)])

    def test_zero_in_reshape_copies_an_extent(self, check):
        model = """(float[N,3,4] x, float[0,2] e) => (float[N,12] y, float[2,0] z)
            <int64[2] copy = {0, -1}, int64[2] empty = {2, 0}> {
            y = Reshape(x, copy)
            z = Reshape <allowzero = 1> (e, empty)
        }"""
        assert "tensor<?x12xf32>" in check(model, [normal(5, 3, 4), normal(0, 2)])

    def test_extent_that_turns_out_zero_copies_too(self, check):
        model = """(float[A,B] x, float[C,D] like) => (float[E,F] y) {
            shape = Shape(like)
            y = Reshape(x, shape)
        }"""
        check(model, [normal(2, 3), normal(3, 2)], [normal(2, 3), normal(0, 3)])

    @pytest.mark.parametrize("opset", [11, 13])
    def test_softmax_flattens_before_opset_13(self, check, opset):
        model = """(float[2,3,4] x) => (float[2,3,4] y, float[2,3,4] z) {
            y = Softmax(x)
            z = LogSoftmax <axis = 0> (x)
        }"""
        check(model, [normal(2, 3, 4)], opset=opset)

    def test_prelu_aligns_its_slope_with_the_last_axes(self, check):
        model = """(float[3,3,3] x, float[3] a, float[3,1] b, float[3,1,3] c)
            => (float[3,3,3] u, float[3,3,3] v, float[3,3,3] w) {
            u = PRelu(x, a)
            v = PRelu(x, b)
            w = PRelu(x, c)
        }"""
        check(model, [normal(3, 3, 3), normal(3), normal(3, 1), normal(3, 1, 3)])

    def test_layer_norm_gives_the_inverse_deviation(self, check):
        model = """(float[2,3,4] x, float[3,4] w)
            => (float[2,3,4] y, float[2,1,1] mean, float[2,1,1] inverse) {
            y, mean, inverse = LayerNormalization <axis = 1, epsilon = 0.5> (x, w)
        }"""
        check(model, [normal(2, 3, 4), normal(3, 4)])

    def test_layer_norm_broadcasts_its_scale(self, check):
        model = """(float[2,3,4] x, float[4] w) => (float[2,3,4] y) {
            y = LayerNormalization <axis = 1> (x, w, w)
        }"""
        check(model, [normal(2, 3, 4), normal(4)])

    @pytest.mark.parametrize("op", ["LayerNormalization", "RMSNormalization"])
    def test_dynamic_scale_of_a_norm_may_be_one_number(self, check, op):
        model = f"(float[N,M] x, float[K] w) => (y) {{ y = {op}(x, w) }}"
        check(model, [normal(2, 4), normal(1)], [normal(2, 4), normal(4)], opset=23)

    def test_group_norm_has_weights_for_groups_in_opset_18(self, check):
        model = """(float[N,4,3] x, float[2] w, float[2] b) => (y) {
            y = GroupNormalization <num_groups = 2> (x, w, b)
        }"""
        check(model, [normal(2, 4, 3), normal(2), normal(2)])

    def test_batch_norm_with_five_outputs_trains_in_opset_13(self, tmp_path):
        graph = """(float[2,1] x, float[1] w) => (y, mean, variance) {
            y, mean, variance, a, b = BatchNormalization <epsilon = 0.0, momentum = 0.5>
                (x, w, w, w, w)
        }"""
        program = opk_import(save_onnx(tmp_path, graph, 13), tmp_path / "model.mlir")
        results = run(program, [np.float32([[1], [5]]), np.float32([2])], 3)
        assert [y.tolist() for y in results] == [[[0], [4]], [2.5], [3]]

    def test_f64_takes_the_f32_that_is_an_attributes_default(self, tmp_path):
        model = save_onnx(tmp_path, "(double[1] x) => (y) { y = LeakyRelu(x) }")
        (y,) = run(opk_import(model, tmp_path / "model.mlir"), [np.float64([-1])], 1)
        assert y[0] == -float(np.float32(0.01))

    def test_integer_to_a_float_power_is_exact(self, tmp_path):
        model = save_onnx(tmp_path, "(int64[3] x, float[3] e) => (y) { y = Pow(x, e) }")
        inputs = [np.array([3, 10, -1]), np.float32([39, 0.5, -3])]
        (y,) = run(opk_import(model, tmp_path / "model.mlir"), inputs, 1)
        assert y.tolist() == [3**39, 3, -1]

    def test_norm_keeps_its_statistics_in_its_stash_type(self, tmp_path):
        graph = """(float[1,2] x, float[2] w) => (y) {
            y = RMSNormalization <stash_type = 11> (x, w)
        }"""
        program = opk_import(save_onnx(tmp_path, graph, 23), tmp_path / "model.mlir")
        x, w = np.float32([[1e30, -1e30]]), np.float32([1, 2])
        assert_agree(run(program, [x, w], 1), [np.float32([[1, -2]])])

    def test_float_range_has_onnx_runtimes_length(self, check):
        bounds = [(1, 1.3, 0.1), (0, 0.3, 0.1), (0.1, 1.1, 0.25), (-0.1, 0.9, 0.5)]
        for start, end, step in bounds:
            given = f"float a = {{{start}}}, float b = {{{end}}}, float c = {{{step}}}"
            check(f"() => (y) <{given}> {{ y = Range(a, b, c) }}", [])

    def test_backward_slice_starts_no_lower_than_the_first_element(self, check):
        model = """(float[4] x) => (float[1] y)
            <int64[1] start = {-9}, int64[1] end = {-99}, int64[1] step = {-1}> {
            y = Slice(x, start, end, "", step)
        }"""
        check(model, [normal(4)])


class TestShapes:
    def test_shape_arithmetic_stays_on_the_host(self, check):
        model = """(float[B,S] x) => (float[B,T] half, int64[S] places, float[U] flat)
            <int64 zero = {0}, int64 one = {1}, int64[1] ones = {1}, int64[1] two = {2},
             int64[1] zeros = {0}> {
            shape = Shape(x)
            length = Gather(shape, one)
            lengths = Unsqueeze(length, zeros)
            middle = Div(lengths, two)
            half = Slice(x, middle, lengths, ones)
            places = Range(zero, length, one)
            count = ReduceProd(shape)
            flat = Reshape(x, count)
        }"""
        text = check(model, [normal(2, 7)], [normal(3, 2)])
        assert ops_in(text) == ["slice", "range", "reshape"]

    def test_expand_as_pytorch_exports_it(self, check):
        model = """(float[1,4] x, float[B] like) => (float[B,4] y)
            <int64[1] keep = {-1}, int64[2] ones = {1, 1}> {
            batch = Shape(like)
            wanted = Concat <axis = 0> (batch, keep)
            is_kept = Equal(wanted, keep)
            shape = Where(is_kept, ones, wanted)
            y = Expand(x, shape)
        }"""
        assert ops_in(check(model, [normal(1, 4), normal(3)])) == ["expand"]

    def test_shapes_can_be_data(self, check):
        model = """(float[N,2] x) => (int32[2] shape, float[N,2] y, bool[2] is_long)
            <int64 two = {2}> {
            wide = Shape(x)
            shape = Cast <to = 6> (wide)
            count = Size(x)
            divisor = Cast <to = 1> (count)
            y = Div(x, divisor)
            is_long = Greater(wide, two)
        }"""
        check(model, [normal(3, 2)], [normal(1, 2)])

    def test_dynamic_extents_broadcast_both_ways(self, check):
        model = """(float[A] x, float[B] y) => (float[C] z, float[D] both) {
            z = Max(x, y)
            both = Concat <axis = 0> (x, y)
        }"""
        check(model, *([normal(a), normal(b)] for a, b in [(1, 3), (3, 1), (3, 3)]))

    def test_negative_padding_cuts(self, check):
        model = """(float[N,4] x) => (float[M,5] y) <int64[4] pads = {-1, 2, 3, -1}> {
            y = Pad(x, pads)
        }"""
        check(model, [normal(3, 4)], [normal(2, 4)])

    @pytest.mark.parametrize("shape", ["3,4", "N,M"])
    @pytest.mark.parametrize("pads", ["0, 3, 0, -5", "0, -5, 0, 3", "-1, 6, 1, -5"])
    def test_padding_may_cut_more_than_there_is(self, check, shape, pads):
        model = f"""(float[{shape}] x) => (y) <int64[4] pads = {{{pads}}}> {{
            y = Pad(x, pads)
        }}"""
        check(model, [normal(3, 4)])

    def test_large_weights_follow_the_function(self, check):
        floats = ", ".join(map(str, normal(70)))
        truths = ", ".join(map(str, rng.integers(0, 2, 70)))
        model = f"""(float[70] x) => (float[70] y)
            <float[70] w = {{{floats}}}, bool[70] mask = {{{truths}}}> {{
            y = Where(mask, x, w)
        }}"""
        forward, *weights = check(model, [normal(70)]).split("func.func private")
        assert len(weights) == 2 and "dense" not in forward

    def test_channel_norms_take_dynamic_extents(self, check):
        model = """(float[N,4,W] x, float[4] w, float[4] b)
            => (float[N,4,W] y, float[N,4,W] z) {
            square = Mul(w, w)
            y = BatchNormalization(x, w, b, b, square)
            z = GroupNormalization <num_groups = 2> (x, w, b)
        }"""
        check(model, [normal(3, 4, 5), normal(4), normal(4)], opset=21)


# Each makes `x{1}` from `x{0}`, and would make a formula for an extent longer.
CHAINS = {
    "slices": "x{1} = Slice(x{0}, ones, last)",
    "pads": "x{1} = Pad(x{0}, pads)",
    "concats": "x{1} = Concat <axis = 0> (x{0}, x{0})",
    "squares": """s{1} = Mul(s{0}, s{0}) t{1} = Add(s{1}, ones)
        x{1} = Expand(x{0}, t{1})""",
}


@pytest.mark.parametrize("name", CHAINS)
def test_text_is_linear_in_a_chain_of_dynamic_extents(tmp_path, name):
    def lines(count):
        body = " ".join(CHAINS[name].format(i, i + 1) for i in range(count))
        graph = f"""(float[N] x0) => (y, z)
            <int64[1] ones = {{1}}, int64[1] last = {{-1}}, int64[2] pads = {{-1, 2}}>
            {{ s0 = Shape(x0) {body} y = Shape(x{count}) z = Neg(x{count}) }}"""
        model = save_onnx(tmp_path, graph)
        return opk_import(model, tmp_path / "model.mlir").read_text().count("\n")

    assert lines(400) < 2.2 * lines(200)


@pytest.mark.parametrize("end", [-1, 2, 2**31 - 1, 2**63 - 1])
def test_slice_from_the_end_knows_its_length(check, end):
    model = f"""(float[N] x) => (y) <int64[1] a = {{-3}}, int64[1] b = {{{end}}}> {{
        part = Slice(x, a, b)
        y = Concat <axis = 0> (part, x)
    }}"""
    check(model, *([normal(n)] for n in (0, 2, 4, 7)))


class TestNarrowIntegers:
    def test_shape_cast_to_i32_wraps(self, check):
        model = """(float[A,B] x) => (int64 y, bool is_negative, int64[N] steps)
            <int64 big = {2147483648}, int64 zero = {0}, int64 one = {1}> {
            count = Size(x)
            product = Mul(count, big)
            narrow = Cast <to = 6> (product)
            y = Cast <to = 7> (narrow)
            is_negative = Less(y, zero)
            rest = Div(y, big)
            steps = Range(rest, one, one)
        }"""
        check(model, [normal(2, 3)], [normal(1, 3)])

    def test_shape_arithmetic_wraps_in_its_type(self, check):
        model = """(float[N] x) => (int32 half, bool is_negative)
            <int32 big = {1073741824}, int32 two = {2},
             int64 huge = {4611686018427387904}, int64 zero = {0}> {
            count = Size(x)
            narrow = Cast <to = 6> (count)
            product = Mul(narrow, big)
            half = Div(product, two)
            wide = Mul(count, huge)
            is_negative = Less(wide, zero)
        }"""
        check(model, *([normal(n)] for n in (1, 2, 5)))

    def test_extents_through_i32_are_still_recognised(self, check):
        model = """(float[N,3,4] x) => (float[N,12] y) <int32[1] rest = {-1}> {
            shape = Shape <end = 1> (x)
            narrow = Cast <to = 6> (shape)
            wanted = Concat <axis = 0> (narrow, rest)
            wide = Cast <to = 7> (wanted)
            y = Reshape(x, wide)
        }"""
        assert "-> tensor<?x12xf32> {" in check(model, [normal(2, 3, 4)])

    def test_window_between_bounds_of_two_widths_is_refused(self, check):
        model = """(float[6] x, int64[1] i) => (float[N] y) <int64[1] two = {2}> {
            narrow = Cast <to = 6> (i)
            start = Cast <to = 7> (narrow)
            end = Add(i, two)
            y = Slice(x, start, end)
        }"""
        with pytest.raises(Failed, match="data on the device decides its length"):
            check(model)
        check(model.replace("Add(i,", "Add(start,"), [normal(6), [2**32 + 1]])


# A body, and shapes of its inputs with which ONNX forbids it.
FORBIDDEN = {
    "concat": ("y = Concat <axis = 1> (a, b)", (3, 4), (1, 4)),
    "concat_of_nothing": ("y = Concat <axis = 1> (a, b)", (3, 4), (1, 0)),
    "squeeze_of_nothing": ("y = Squeeze(a, zero)", (3, 0), (1, 1)),
    "split": ("y, z = Split(a, lengths)", (4, 1), (1, 1)),
    "split_cut_short": ("y, z = Split(a, lengths)", (2, 1), (1, 1)),
    "split_evenly": ("y, z = Split(a)", (3, 1), (1, 1)),
    "slope": ("y = PRelu(a, b)", (2, 1), (2, 3)),
    "scale": ("y = LayerNormalization(a, b)", (2, 1), (1, 3)),
    "channels": (
        """t = Unsqueeze(a, zero) w = Squeeze(b, zero)
        y = InstanceNormalization(t, w, w)""",
        (3, 4),
        (1, 1),
    ),
}


@pytest.mark.parametrize("name", FORBIDDEN)
def test_dynamic_extents_that_onnx_forbids_are_refused_at_launch(tmp_path, name):
    body, *shapes = FORBIDDEN[name]
    graph = f"""(float[A,B] a, float[C,D] b) => (y)
        <int64[1] zero = {{0}}, int64[2] lengths = {{1, 2}}> {{ {body} }}"""
    program = opk_import(save_onnx(tmp_path, graph, 17), tmp_path / "model.mlir")
    module = compiled(program)
    with pytest.raises(Failed, match="extent"):
        run(module, [normal(*shape) for shape in shapes], 1)


class TestLocalFunctions:
    MODEL = """(float[N,3] x) => (float[N,3] y) {
        t = custom.Outer <slope = 0.5> (x)
        y = custom.Outer <slope = 3.0> (t)
    }
    <domain: "custom", opset_import: ["" : 18, "custom" : 1]>
    Outer <slope> (a) => (b) {
        t = custom.Inner(a)
        b = LeakyRelu <alpha: float = @slope> (t)
    }
    <domain: "custom", opset_import: ["" : 18, "custom" : 1]>
    Inner (a) => (b) { b = Neg(a) }"""

    def test_they_are_inlined(self, check):
        assert ops_in(check(self.MODEL, [normal(2, 3)])) == ["mul", "mul"]

    @pytest.mark.parametrize(
        ("old", "new", "cause"),
        [("Neg", "custom.Inner", "Cycle"), ("Inner(a)", "Inner(a, a)", "Number of")],
    )
    def test_a_bad_call_is_refused(self, check, old, new, cause):
        with pytest.raises(Failed, match=f"functions cannot be inlined: {cause}"):
            check(self.MODEL.replace(old, new))


class TestWindowsOfData:
    MODEL = """(float[6,5] x, int64[1] i) => (float[2,3] y)
        <int64[1] one = {1}, int64[1] two = {2}, int64[1] four = {4}> {
        next = Add(i, two)
        starts = Concat <axis = 0> (i, one)
        ends = Concat <axis = 0> (next, four)
        y = Slice(x, starts, ends)
    }"""

    def test_fixed_length_becomes_a_shift(self, check):
        text = check(self.MODEL, *([normal(6, 5), [i]] for i in (0, 4, -3, -6)))
        assert "shift(" in text

    def test_window_of_i32_may_have_a_step(self, check):
        model = """(float[9] x, int32[1] i) => (float[2] y)
            <int32[1] two = {2}, int32[1] four = {4}> {
            start = Mul(i, two)
            again = Add(i, i)
            end = Add(again, four)
            y = Slice(x, start, end, "", two)
        }"""
        check(model, *([normal(9), np.int32([i])] for i in (0, 2, -4)))

    @pytest.mark.parametrize("start", [5, -1, -2, -7])
    def test_window_that_onnx_would_cut_is_a_data_error(self, check, start):
        with pytest.raises(Failed, match=r"data error in opk\.slice"):
            check(self.MODEL, [normal(6, 5), [start]])


class TestControlFlow:
    def test_branches_use_outer_values(self, check):
        model = """(float[N] x, bool[1] p) => (float[N] y) {
            y = If(p) <
                then_branch = up () => (float[N] a) { a = Exp(x) },
                else_branch = same () => (float[N] b) { b = Identity(x) }>
        }"""
        check(model, [normal(3), [True]], [normal(4), [False]])

    def test_loop_ends_at_its_count_or_its_condition(self, check):
        model = """(float x, int64 n, bool first) => (float y) <float limit = {100}> {
            y = Loop(n, first, x) <body = turn (int64 i, bool c, float v)
                => (bool more, float twice) {
                twice = Add(v, v)
                more = Less(twice, limit)
            }>
        }"""
        one = np.float32(1)
        check(model, [one, 3, True], [one, 50, True], [one, 3, False], [one, 0, True])

    def test_scan_outputs_take_a_dynamic_trip_count(self, check):
        model = """(float[N,D] x, float[D] zeros) => (float[D] total, float[N,D] sums)
            <int64 zero = {0}> {
            shape = Shape(x)
            n = Gather(shape, zero)
            total, sums = Loop(n, "", zeros) <body = turn (int64 i, bool c, float[D] v)
                => (bool more, float[D] next, float[D] row) {
                more = Identity(c)
                entry = Gather(x, i)
                next = Add(v, entry)
                row = Identity(next)
            }>
        }"""
        text = check(model, [normal(4, 3), normal(3)], [normal(1, 2), normal(2)])
        assert "opk.set_value" in text and "shift(" in text


CONSTANTS = """<float half = {0.5}, float one = {1}, float two = {2}, float three = {3},
    float root = {1.4142135}, float inverse = {0.70710678}, float s = {0.7978846},
    float k = {0.044715}, float eps = {0.01}, float[4] w = {1, 2, 3, 4},
    float[3,1] column = {1, 2, 3}>"""
CENTRE = "m = ReduceMean <axes = [-1]> (x) d = Sub(x, m)"
VARIANCE = f"{CENTRE} q = Pow(d, two) v = ReduceMean <axes = [-1]> (q) p = Add(v, eps)"
ERF = "a = Div(x, root) e = Erf(a) f = Add(e, one)"

SPELLINGS = {
    "gelu": [
        f"{ERF} g = Mul(x, f) y = Mul(g, half)",
        f"{ERF} g = Mul(half, x) y = Mul(f, g)",
        "a = Mul(inverse, x) e = Erf(a) f = Add(one, e) g = Div(f, two) y = Mul(x, g)",
        """c = Pow(x, three) b = Mul(k, c) u = Add(x, b) a = Mul(s, u) t = Tanh(a)
        f = Add(t, one) g = Mul(x, half) y = Mul(g, f)""",
        """b = Mul(k, x) c = Mul(b, x) u = Add(one, c) v = Mul(x, s) a = Mul(v, u)
        t = Tanh(a) f = Add(t, one) g = Mul(x, half) y = Mul(g, f)""",
    ],
    "layer_norm": [
        f"{VARIANCE} r = Sqrt(p) n = Div(d, r) z = Mul(n, w) y = Add(w, z)",
        f"{VARIANCE} r = Pow(p, half) y = Div(d, r)",
        f"{VARIANCE} r = Sqrt(p) i = Reciprocal(r) n = Mul(i, d) y = Add(n, w)",
        f"""{CENTRE} d2 = Sub(x, m) q = Mul(d2, d2) v = ReduceMean <axes = [2]> (q)
        p = Add(eps, v) r = Sqrt(p) y = Div(d, r)""",
        f"""{CENTRE} q = Mul(x, x) mq = ReduceMean <axes = [-1]> (q) qm = Mul(m, m)
        v = Sub(mq, qm) p = Add(v, eps) r = Sqrt(p) y = Div(d, r)""",
    ],
}

# Each comes near a pattern. The ops are those that must remain.
NEAR_MISSES = [
    ("erf", f"{ERF} y = Mul(x, f)"),
    (
        "erf",
        "a = Div(x, two) e = Erf(a) f = Add(e, one) g = Mul(x, f) y = Mul(g, half)",
    ),
    ("erf", f"{ERF} g = Mul(w, f) y = Mul(g, half)"),
    ("reduce_mean", f"{VARIANCE} r = Sqrt(p) y = Div(x, r)"),
    (
        "reduce_mean",
        f"""{CENTRE} q = Pow(d, two) v = ReduceMean <axes = [1, 2]> (q) p = Add(v, eps)
        r = Sqrt(p) y = Div(d, r)""",
    ),
    ("mul", f"{VARIANCE} r = Sqrt(p) n = Div(d, r) y = Mul(n, column)"),
    ("mul", f"{VARIANCE} r = Sqrt(p) n = Div(d, r) z = Add(n, w) y = Mul(z, w)"),
]


def spelled(check, body):
    model = f"(float[2,3,4] x) => (float[2,3,4] y) {CONSTANTS} {{ {body} }}"
    return ops_in(check(model, [normal(2, 3, 4)], opset=13))


@pytest.mark.parametrize(
    ("op", "body"), [(op, body) for op in SPELLINGS for body in SPELLINGS[op]]
)
def test_spelled_out_op_becomes_one(check, op, body):
    assert spelled(check, body) == [op]


@pytest.mark.parametrize(("op", "body"), NEAR_MISSES)
def test_near_miss_stays_as_it_is(check, op, body):
    assert op in spelled(check, body)


@pytest.mark.parametrize("body", SPELLINGS["gelu"])
def test_spelled_out_gelu_keeps_its_special_values(check, body):
    model = f"(float[N] x) => (y) {CONSTANTS} {{ {body} }}"
    check(model, [np.float32([-np.inf, np.inf, np.nan, -0.0, -1e30])], opset=13)


@pytest.mark.parametrize("extent", ["4", "K"])
def test_spelled_out_layer_norm_broadcasts_both_ways(check, extent):
    body = f"{VARIANCE} r = Sqrt(p) n = Div(d, r) z = Mul(n, g) y = Add(z, g)"
    model = f"(float[N,M] x, float[{extent}] g) => (y) {CONSTANTS} {{ {body} }}"
    calls = [[normal(2, 1), normal(4)], [normal(2, 4), normal(4)]]
    calls += [[normal(2, 4), normal(1)]] if extent == "K" else []
    assert "layer_norm" in ops_in(check(model, *calls, opset=13))


@pytest.mark.parametrize(
    "body",
    [
        "a = Exp(x) b = Softmax(a) y = Neg(b)",
        "a = Exp(x) b = LogSoftmax <axis = 0> (a) y = Neg(b)",
        "a = Exp(x) b = Gelu(a) y = Pow(b, half)",
        "a = Exp(x) b, c = Split <axis = 1, num_outputs = 2> (a) y = Mul(b, c)",
        "a = Exp(x) y = ArgMax <axis = 1> (a)",
        "a = Exp(x) c = Neg(x) b = Concat <axis = 1> (a, c) y = Neg(b)",
    ],
)
def test_care_for_the_edges_costs_no_launch(tmp_path, body):
    graph = f"(float[N,M] x) => (y) {CONSTANTS} {{ {body} }}"
    program = opk_import(save_onnx(tmp_path, graph, 20), tmp_path / "model.mlir")
    options = f"--device={DEVICE}", "--input=16x64xf32", "--explain"
    assert tool("opk-run", program, *options).count("launch ") == 1


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_constants_keep_their_bits(tmp_path, dtype):
    info = np.finfo(dtype)
    edges = [
        info.max,
        info.smallest_subnormal,
        -0.0,
        np.inf,
        np.nan,
        1 / 3,
        7.038531e-26,
    ]
    values = np.array(edges, dtype)
    proto = onnx.load(save_onnx(tmp_path, "() => (float[7] y) { y = Identity(w) }"))
    proto.graph.initializer.append(onnx.numpy_helper.from_array(values, "w"))
    proto.graph.output[0].ClearField("type")
    onnx.save(proto, tmp_path / "model.onnx")
    (y,) = run(opk_import(tmp_path / "model.onnx", tmp_path / "model.mlir"), [], 1)
    assert y.tobytes() == values.tobytes()
