"""Reads TableGen files."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

INCLUDE = Path(__file__).resolve().parents[2] / "include"

Record = dict[str, Any]


def read_records(file: Path) -> dict[str, Record]:
    tblgen = shutil.which("llvm-tblgen-22") or shutil.which("llvm-tblgen")
    if not tblgen:
        sys.exit("llvm-tblgen, of LLVM 22, is not on the PATH")
    includes = [INCLUDE, Path(tblgen).resolve().parents[1] / "include"]
    command = [tblgen, "--dump-json", str(file)]
    command += [f"-I{folder}" for folder in includes]
    process = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if process.returncode != 0:
        sys.exit(f"llvm-tblgen cannot read {file}")
    records: dict[str, Record] = json.loads(process.stdout)
    return records


def unindent(description: str) -> str:
    return re.sub(r"^ {1,4}", "", description, flags=re.MULTILINE).strip()


def locate(record: Record) -> tuple[str, int]:
    file, line = record["!locs"][0].split(":")
    return file, int(line)


def list_subclasses(records: dict[str, Record], base: str) -> list[Record]:
    """In the order of their files and lines."""
    names = records["!instanceof"][base]
    return sorted((records[name] for name in names), key=locate)
