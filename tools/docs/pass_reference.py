"""Describes the passes, from Passes.td."""

import sys
from string import Template

from definitions import INCLUDE, Record, list_subclasses, read_records, unindent


class PassReference:
    def __init__(self) -> None:
        self.records = read_records(INCLUDE / "opk/Transforms/Passes.td")

    def describe_option(self, option: Record) -> str:
        default = option["defaultValue"].strip('"')
        setting = option["argument"] + (f"={default}" if default else "")
        return f"- `{setting}`: {option['description']}."

    def describe_pass(self, record: Record) -> str:
        name, description = record["argument"], unindent(record["description"])
        if not description:
            sys.exit(f"{name} has no description")
        source = f"../lib/Transforms/{record['!name'].removesuffix('Pass')}.cpp"
        examples = f"../test/Transforms/{name.removeprefix('opk-')}.mlir"
        options = [self.records[option["def"]] for option in record["options"]]
        paragraphs = [
            f"## {name}",
            f"{record['summary']}. ([Source]({source}), [examples]({examples}).)",
            description,
            "\n".join(map(self.describe_option, options)),
        ]
        return "\n\n".join(filter(None, paragraphs))

    def fill(self, template: Template) -> str:
        passes = list_subclasses(self.records, "PassBase")
        return template.substitute(passes="\n\n".join(map(self.describe_pass, passes)))
