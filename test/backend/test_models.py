"""The benchmark's layers and models, at their small sizes, with nothing left over."""

import opk
import pytest
import torch
from model_bench.case import Setup
from model_bench.cases import CASES
from model_bench.step import Step, check_case, compile_function


@pytest.mark.parametrize(
    ("name", "variant"),
    [(name, variant) for name, case in CASES.items() for variant in case.variants],
)
def test_agrees_with_eager_as_closely_as_inductor_does(name, variant, device, request):
    if variant == "graphs" and device == "cpu":
        pytest.skip("CUDA graphs need a GPU")
    is_large = name in ("llama", "qwen3", "bert")
    if variant == "dropout" or (is_large and variant != "static"):
        request.getfixturevalue("slow")
    setup = Setup(device, variant=variant)
    # To be compared, dropout draws eager's masks, which is PyTorch's work.
    options = {"emulate": True, "strict": variant != "dropout"}
    assert check_case(CASES[name], setup, options) == []
    assert opk.report().claimed


@pytest.mark.parametrize(
    "name", [name for name, case in CASES.items() if "dropout" in case.variants]
)
def test_dropout_is_strict_and_repeats(name, device, request):
    if name != "gpt2":
        request.getfixturevalue("slow")
    workload = CASES[name].build(Setup(device, variant="dropout"))
    options = {"emulate": True, "strict": True}
    step = Step(
        workload, compile_function(workload.function, "opk", "dropout", options)
    )

    def differentiate(seed):
        torch.manual_seed(seed)
        return torch.cat([x.flatten().float() for x in step()[1]])

    first, again, other = map(differentiate, (1, 1, 2))
    # On a GPU, attention's gradient sums in an order that varies.
    assert 10 * first.dist(again) < first.dist(other)
    assert opk.report().claimed["prims.inductor_random"]
