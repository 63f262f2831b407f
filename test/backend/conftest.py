import functools

import opk
import pytest
import torch
from torch.utils._pytree import tree_leaves


def pytest_addoption(parser):
    parser.addoption(
        "--all", action="store_true", help="run every sample, and the slow tests"
    )


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("OPK_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"):
            patch.setenv(variable, str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def fresh_start():
    torch.compiler.reset()
    torch.manual_seed(0)
    opk.report(clear=True)
    yield
    opk.check()


@pytest.fixture
def slow(pytestconfig):
    if not pytestconfig.getoption("--all"):
        pytest.skip("it is slow to compile: give --all")


@pytest.fixture(scope="session")
def device():
    """Tests run on a GPU where there is one, and else on the emulator."""
    return "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture
def compile():
    """Is `torch.compile`, with opk taking all that it can."""

    def compile(function, options=None, **keywords):
        # Inductor pads a product if that is timed as faster, which changes its strides.
        options = {"emulate": True, "shape_padding": False, **(options or {})}
        return torch.compile(function, backend="opk", options=options, **keywords)

    return compile


@pytest.fixture
def randn(device):
    return functools.partial(torch.randn, device=device)


def _observe(function, make):
    """Gives all that a caller can see of a call and of its gradient."""
    torch.manual_seed(0)
    arguments = make()
    given = [x for x in tree_leaves(arguments) if isinstance(x, torch.Tensor)]
    versions = [x._version for x in given]
    results = tree_leaves(function(*arguments))
    made = [x for x in results if isinstance(x, torch.Tensor)]
    leaves = [x for x in given if x.requires_grad and x.is_leaf]
    if losses := [x for x in made if x.requires_grad]:
        seeds = [torch.randn(x.shape).to(x) for x in losses]
        torch.autograd.backward(losses, seeds)
    storages = [x.untyped_storage().data_ptr() for x in given + made if x.numel()]
    values = {
        "results": results,
        "arguments": [x if x._base is None else x._base for x in given],
        "gradients": [x.grad for x in leaves],
    }
    return values, {
        "strides": [
            [step for n, step in zip(x.shape, x.stride(), strict=True) if n > 1]
            for x in made
            if x.numel()
        ],
        "aliases": [storages.index(storage) for storage in storages],
        "written": [x._version > old for x, old in zip(given, versions, strict=True)],
    }


@pytest.fixture
def agree(compile):
    """Compares a function with eager, on the arguments that each of `makers` gives."""

    def agree(function, *makers, options=None, **keywords):
        compiled = compile(function, options, **keywords)
        for make in makers:
            values, facts = _observe(compiled, make)
            expected_values, expected_facts = _observe(function, make)
            torch.testing.assert_close(values, expected_values)
            assert facts == expected_facts
        return opk.report()

    return agree
