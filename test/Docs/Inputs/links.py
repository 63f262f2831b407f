"""Checks the links of some pages."""

import re
import sys
from pathlib import Path


def read_prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def leads_somewhere(page, link):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in list_anchors(target))


links = [
    (page, link)
    for page in map(Path, sys.argv[1:])
    for link in re.findall(r"\]\(([^\s):]+)\)", read_prose(page))
]
if not links:
    sys.exit("found no link")
broken = [f"{page}: {link}" for page, link in links if not leads_somewhere(page, link)]
sys.exit("\n".join(["broken links:", *broken]) if broken else 0)
