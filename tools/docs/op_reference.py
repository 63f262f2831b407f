"""Describes the ops, from their definitions in ODS."""

import re
import sys
from string import Template

from definitions import INCLUDE, Record, list_subclasses, locate, read_records, unindent

DEFINITIONS = INCLUDE / "opk/Dialect/Opk/IR"

# What the page calls each constraint. Any other goes by its summary in ODS.
KINDS = {
    "Opk_FloatTensor": "float",
    "Opk_NumberTensor": "number",
    "Opk_AnyTensor": "any",
    "Opk_OrderedTensor": "number or storage",
    "Opk_StoredTensor": "any or storage",
    "Opk_MaskTensor": "i1",
    "Opk_IndexTensor": "i32 or i64",
    "Opk_NumberAttr": "integer or f64",
    "BoolAttr": "bool",
    "StrAttr": "string",
    "I64Attr": "integer",
    "I64ArrayAttr": "integers",
}
HOST_PREFIX = "dynamic_"


def get_title(file: str) -> str:
    """A section is named by the first line of the file that defines its ops."""
    header = re.match(r"//===- \S+ - (.+?) -*===//", (DEFINITIONS / file).read_text())
    if not header:
        sys.exit(f"{file} does not begin with a line that says what it holds")
    return header[1]


class OpReference:
    def __init__(self) -> None:
        self.records = records = read_records(DEFINITIONS / "OpkOps.td")
        self.sections: dict[str, list[Record]] = {}
        for op in list_subclasses(records, "Op"):
            self.sections.setdefault(get_title(locate(op)[0]), []).append(op)

    def get_kind(self, record: Record) -> str:
        if record["!name"] in KINDS:
            return KINDS[record["!name"]]
        for wrapper in ("constraint", "baseAttr", "baseType"):
            if inner := record.get(wrapper):
                return self.get_kind(self.records[inner["def"]])
        if "Opk_TensorOf" in record["!superclasses"]:
            element = r".* of (\d+)-bit (?:signless )?([if]).*"
            return re.sub(element, r"\2\1", record["summary"])
        return str(record["summary"])

    def describe_tensor(self, name: str, record: Record) -> str:
        kind = self.get_kind(record)
        if "constraint" not in record:
            return f"`{name}` ({kind})"
        if "Optional" in self.records[record["constraint"]["def"]]["!superclasses"]:
            name, kind = f"{name}(..)", f"{kind}, optional"
        meaning = record["summary"]
        return f"`{name}` ({kind}): {meaning[:1].lower()}{meaning[1:]}"

    def describe_attribute(self, name: str, record: Record, on_host: bool) -> str:
        if default := record["defaultValue"]:
            return f"`{name} = {default}`"
        return f"`{name}` ({self.get_kind(record)})" + "†" * on_host

    def describe_op(self, op: Record) -> str:
        name, description = f"opk.{op['opName']}", unindent(op["description"])
        if not re.search(rf"```mlir[^`]*{name}\b", description):
            sys.exit(f"the description of {name} has no example of it")
        arguments, results = (
            {label: self.records[value["def"]] for value, label in op[field]["args"]}
            for field in ("arguments", "results")
        )
        operands, attributes = [], []
        for label, record in arguments.items():
            if "Attr" in record["!superclasses"]:
                on_host = HOST_PREFIX + label in arguments
                attributes.append(self.describe_attribute(label, record, on_host))
            elif not label.startswith(HOST_PREFIX):
                operands.append(self.describe_tensor(label, record))
        lists = {
            "Operands": "; ".join(operands),
            "Attributes": ", ".join(attributes),
            "Results": ", ".join(self.describe_tensor(*r) for r in results.items()),
        }
        bullets = "\n".join(f"- {key}: {text}" for key, text in lists.items() if text)
        return f"### {op['opName']}\n\n{op['summary']}.\n\n{bullets}\n\n{description}"

    def fill(self, template: Template) -> str:
        index, body = ["| family | ops |", "|---|---|"], []
        for title, ops in self.sections.items():
            links = (f"[`{op['opName']}`](#{op['opName']})" for op in ops)
            index.append(f"| {title} | {', '.join(links)} |")
            body += [f"## {title}", *map(self.describe_op, ops)]
        return template.substitute(
            index="\n".join(index),
            dialect=unindent(self.records["Opk_Dialect"]["description"]),
            ops="\n\n".join(body),
        )
