"""The pages of the manual, and the code in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def code_of(page):
    """A page's `python` blocks as one program. `page` is a path such as "docs/client.md"."""
    blocks = FENCED.findall((ROOT / page).read_text(encoding="utf-8"))
    return "\n\n".join(code for language, code in blocks if language == "python")


def block_of(page, containing):
    """The page's only block, of any language, with this text in it."""
    blocks = FENCED.findall((ROOT / page).read_text(encoding="utf-8"))
    (code,) = [code for _, code in blocks if containing in code]
    return code


def prose_of(page):
    return FENCED.sub("", (ROOT / page).read_text(encoding="utf-8"))
