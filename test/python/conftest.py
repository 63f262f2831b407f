from pathlib import Path

import opk
import pytest


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run each case of each sweep")


def pytest_configure(config):
    config.addinivalue_line("markers", "sweep: without --all, only its first case runs")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--all"):
        return
    sweeps = [item for item in items if item.get_closest_marker("sweep")]
    first = {item.function: item for item in reversed(sweeps)}
    left_out = [item for item in sweeps if item is not first[item.function]]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPK_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def no_data_error_is_left():
    yield
    opk.check()


@pytest.fixture(scope="session")
def program():
    return Path(__file__).with_name("Inputs") / "program.mlir"


@pytest.fixture(scope="session")
def module(program):
    return opk.compile(program.read_text())
