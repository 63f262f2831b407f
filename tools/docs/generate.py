#!/usr/bin/env python3
"""Writes docs/ops.md and docs/passes.md, from the templates here and TableGen files."""

import argparse
import sys
from pathlib import Path
from string import Template

from op_reference import OpReference
from pass_reference import PassReference

HERE = Path(__file__).resolve().parent
DOCS = HERE.parents[1] / "docs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--check", action="store_true", help="write nothing, and fail if one is stale"
    )
    check = parser.parse_args().check
    fillers = {"ops.md": OpReference().fill, "passes.md": PassReference().fill}
    for name, fill in fillers.items():
        text = fill(Template((HERE / name).read_text(encoding="utf-8"))).encode()
        page = DOCS / name
        if not check:
            page.write_bytes(text)
        elif not page.exists() or page.read_bytes() != text:
            sys.exit(f"docs/{name} is stale: run tools/docs/generate.py")


if __name__ == "__main__":
    main()
