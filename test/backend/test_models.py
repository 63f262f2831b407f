"""The benchmark's layers and models, at their small sizes."""

import opk
import pytest
from model_bench.case import Setup
from model_bench.cases import CASES
from model_bench.step import check_case


@pytest.mark.parametrize(
    ("name", "variant"),
    [(name, variant) for name, case in CASES.items() for variant in case.variants],
)
def test_agrees_with_eager_as_closely_as_inductor_does(name, variant, device, request):
    if variant == "graphs" and device == "cpu":
        pytest.skip("CUDA graphs need a GPU")
    is_slow = variant != "static" and name in ("llama", "qwen3", "bert")
    if is_slow and not request.config.getoption("--all"):
        pytest.skip("it is slow to compile, and gpt2 has the variant too: give --all")
    setup = Setup(device, variant=variant)
    assert check_case(CASES[name], setup, {"emulate": True}) == []
    assert opk.report().claimed
