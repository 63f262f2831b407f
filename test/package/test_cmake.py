"""A C99 project that compiles a program into itself, in each way to get opk."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2]
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
INSTALLED, FETCHED, *_ = re.findall(
    r"```cmake\n(.*?)```", (SOURCE / "docs/linking.md").read_text(), re.DOTALL
)


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def prefix(build, scratch):
    """The archive, unpacked."""
    run("cpack", "--config", build / "CPackConfig.cmake", "-B", scratch)
    (archive,) = scratch.glob("opk-*.tar.gz")
    run(
        "tar",
        "-xf",
        archive,
        "--strip-components=1",
        "--one-top-level=opk",
        cwd=scratch,
    )
    return scratch / "opk"


@pytest.fixture
def project(tmp_path):
    shutil.copy(Path(__file__).with_name("Inputs") / "main.c", tmp_path)
    shutil.copy(SOURCE / "examples/layer_norm.mlir", tmp_path / "k.mlir")
    return tmp_path


def build_with_cmake(project, text, *options):
    (project / "CMakeLists.txt").write_text(text)
    flags = f"-DCMAKE_C_FLAGS={shlex.join(STRICT)}"
    run("cmake", "-G", "Ninja", "-B", "build", flags, *options, cwd=project)
    run("cmake", "--build", "build", "--target", "app", cwd=project)
    return project / "build/app"


def assert_launches(app):
    environment = {
        "LD_LIBRARY_PATH": os.environ["OPK_FAKE_CUDA"],
        "FAKE_CUDA": "stream",
    }
    output = run(app, env=environment, stderr=subprocess.STDOUT, cwd="/")
    assert re.search(r"opk_layer_norm\w* grid .* on 77;64 x 1000\n", output)
    assert "c++" not in run("ldd", app)


def test_find_package(prefix, project):
    app = build_with_cmake(project, INSTALLED, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert_launches(app)

    with (project / "k.mlir").open("a") as program:
        program.write("func.func @added() { return }")
    run("cmake", "--build", app.parent)
    assert "k_added" in next(app.parent.rglob("k.h")).read_text()


def test_fetch_content(prefix, project, git_url):
    text = INSTALLED.replace("find_package(Opk REQUIRED)\n", FETCHED)
    app = build_with_cmake(
        project,
        text.replace("URL", git_url),
        "-DOPK_BUILD_COMPILER=OFF",
        f"-DOPK_COMPILE={prefix}/bin/opk-compile",
        f"-DOPK_CUDA_INCLUDE_DIR={os.environ['OPK_CUDA_INCLUDE_DIR']}",
    )
    assert_launches(app)
    assert "LLVM_DIR" not in (app.parent / "CMakeCache.txt").read_text()


def build_with_pkg_config(prefix, project, monkeypatch):
    (description,) = prefix.rglob("opk.pc")
    monkeypatch.setenv("PKG_CONFIG_PATH", str(description.parent))
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "opk"))
    for kind in ("header", "object"):
        run(prefix / "bin/opk-compile", "k.mlir", f"--emit={kind}", cwd=project)
    rpath = f"-Wl,-rpath,{description.parents[1]}"
    run(
        os.environ["CC"],
        "-std=c99",
        *STRICT,
        "main.c",
        "k.o",
        *flags,
        rpath,
        cwd=project,
    )
    return project / "a.out"


def test_pkg_config(prefix, project, monkeypatch):
    assert_launches(build_with_pkg_config(prefix, project, monkeypatch))


def test_a_data_error_reaches_the_next_call_or_the_exit(prefix, project, monkeypatch):
    shutil.copy(Path(__file__).with_name("Inputs") / "errors.c", project / "main.c")
    (project / "k.mlir").write_text("""
func.func @divide(%x: tensor<4xi32>) -> tensor<4xi32> {
  %y = arith.divsi %x, %x : tensor<4xi32>
  return %y : tensor<4xi32>
}""")
    done = subprocess.run(
        build_with_pkg_config(prefix, project, monkeypatch),
        env={"LD_LIBRARY_PATH": os.environ["OPK_FAKE_CUDA"], "FAKE_CUDA": "data"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (1, "0 9 0 ")
    assert "opk: unchecked data error: k.mlir:3:8: arith.divsi" in done.stderr


def test_the_archive_stands_alone(prefix, build):
    assert {tool.name for tool in prefix.glob("bin/*")} == {
        "opk-compile",
        "opk-opt",
        "opk-run",
        "opk-tune",
    }
    assert "LLVM" not in run("ldd", *prefix.glob("bin/*"))
    assert (prefix / "include/opk/Dialect/Opk/IR/OpkOps.h.inc").is_file()
    assert (prefix / "include/opk/bundled/dlpack/dlpack.h").is_file()
    # A checkout in /opk must not be taken for the end of ${includedir}/opk.
    folders = "|".join(re.escape(str(folder)) for folder in (SOURCE, build, "/usr"))
    absolute = re.compile(rf"(^|[^\w}}]|-[IL])({folders})\b")
    for file in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]:
        assert not absolute.search(file.read_text())
