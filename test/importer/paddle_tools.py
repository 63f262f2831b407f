"""Saves functions as Paddle models, and runs those in Paddle."""

import paddle
from paddle.pir_utils import IrGuard


def save(folder, function, inputs, is_dynamic=False):
    """`inputs` has an array for each argument. `is_dynamic` hides their extents."""
    with IrGuard(), paddle.static.program_guard(paddle.static.Program()):
        feeds = [
            paddle.static.data(
                key, [-1] * x.ndim if is_dynamic else x.shape, x.dtype.name
            )
            for key, x in inputs.items()
        ]
        executor = paddle.static.Executor(paddle.CPUPlace())
        results = paddle.utils.flatten(function(*feeds))
        paddle.static.save_inference_model(
            str(folder / "model"), feeds, results, executor
        )
    return folder / "model.json"


def paddle_results(model, inputs):
    with IrGuard():
        executor, prefix = (
            paddle.static.Executor(paddle.CPUPlace()),
            model.with_suffix(""),
        )
        program, names, fetches = paddle.static.load_inference_model(
            str(prefix), executor
        )
        return executor.run(program, {name: inputs[name] for name in names}, fetches)
