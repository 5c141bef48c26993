"""Takes the fenced snippets from the manual's pages, for tests/cases/manual.cases. See tests/manual.sh for its words.

A snippet is known by its page and a key: any text that it alone on that page holds.
"""

import re
import sys
from pathlib import Path
from textwrap import dedent, indent

REPOSITORY = Path(__file__).parents[1]

# What no case takes: the page, the key or `*` for all of the page, and why.
LEFT_OUT = [
    ("README", "cargo install", "it builds, installs and runs these tests; scripts/installs tries the installs"),
    ("architecture", "--parse-->", "a diagram"),
    ("benches/README", "*", "they take many minutes, on a release build"),
    ("benchmarks", "*", "they take many minutes, on a release build"),
    ("odbc", "apt-get install", "it installs"),
    ("python", "pip install", "it installs; scripts/installs tries that"),
    ("python", "```python", "python/tests/test_docs.py runs these"),
    ("python", "import dagster", "it needs Dagster"),
    ("rust", "[dependencies]", "it builds every dependency; scripts/installs tries that"),
]

FENCED = re.compile(r"^( *)```.*?\n\1```$", re.DOTALL | re.MULTILINE)
SLOT = re.compile(r"^( *)<<< (.+)\n", re.MULTILINE)
TAKING = re.compile(r"^ *page (\S+)|^ *<<< (.+)|\b(?:snippet|typed|shown|stepping) '([^']+)'", re.MULTILINE)
UNSTEADY = re.compile(r"\b[\d.]+ m?s\b|\b\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?")


def pages():
    """Those in docs/ by their names, and the others by their paths, without `.md`."""
    files = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md"), *REPOSITORY.glob("*/README.md")]
    return {str(file.relative_to(REPOSITORY).with_suffix("")).removeprefix("docs/"): file for file in sorted(files)}


def holding(page, key):
    blocks = [dedent(match[0]) for match in FENCED.finditer(pages()[page].read_text())]
    return [block for block in blocks if key == "*" or key in block]


def snippet(page, key):
    found = holding(page, key)
    if len(found) != 1:
        sys.exit(f"{len(found)} snippets of the page {page} hold `{key}`")
    return found[0].partition("\n")[2].removesuffix("```")


def show(page, key):
    print(snippet(page, key), end="")


def fill(page):
    """Puts a snippet in the place of each line `<<< KEY` in the current folder's files, indented as that line is."""
    for file in Path().rglob("*"):
        if file.is_file() and SLOT.search(text := file.read_text()):
            file.write_text(SLOT.sub(lambda slot: indent(dedent(snippet(page, slot[2])), slot[1]), text))


def compare(page, key):
    """Standard input reads as the snippet does, apart from times and the widths of gaps. `...` stands for any text."""
    wanted, found = snippet(page, key), sys.stdin.read()

    def steady(text):
        return re.sub(" +", " ", re.sub("(?m)^ +| +$", "", UNSTEADY.sub("TIME", text))).strip()

    if not re.fullmatch(".*".join(map(re.escape, steady(wanted).split("..."))), steady(found), re.DOTALL):
        sys.exit(f"The page {page} shows:\n{wanted}\nBut it is:\n{found}")


def untaken():
    """Fails on each snippet that is neither in a case nor left out, and on a key in LEFT_OUT that fits none."""
    taken, faults = set(), []
    for page, key, _ in LEFT_OUT:
        taken |= {(page, block) for block in holding(page, key)}
        faults += [] if holding(page, key) else [f"LEFT_OUT has `{key}`, which no snippet of {page} holds"]
    for named, in_file, in_script in TAKING.findall((REPOSITORY / "tests/cases/manual.cases").read_text()):
        if named:
            page = named
        else:
            taken |= {(page, block) for block in holding(page, in_file or in_script)}
    for page, file in pages().items():
        faults += [f"No case takes this from {file}:\n{it}" for it in holding(page, "*") if (page, it) not in taken]
    sys.exit("\n\n".join(faults) or None)


{"show": show, "fill": fill, "compare": compare, "untaken": untaken}[sys.argv[1]](*sys.argv[2:])
