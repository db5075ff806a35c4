"""The Python in the manual runs, and its idioms mean what they are said to."""

import re
from pathlib import Path

import awkward as ak
import numpy as np
import polars as pl
import pytest

import segfold as sf

ROOT = Path(__file__).parents[2]
MANUAL = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
PAGES = [page for page in MANUAL if "```python" in page.read_text()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(), {"__name__": "__main__"}
    skipped = False
    for block in re.finditer(r"```python\n(.*?)```", text, re.DOTALL):
        lines_before = "\n" * text.count("\n", 0, block.start(1))
        try:
            exec(compile(lines_before + block[1], page, "exec"), names)
        except ModuleNotFoundError as missing:
            skipped = missing.name == "torch"
            if not skipped:
                raise
    assert ("savefig" in text) == (tmp_path / "sweep.png").exists()
    if skipped:
        pytest.skip("all but the example that needs PyTorch")


def idioms():
    text = (ROOT / "docs/python.md").read_text().partition("## Idioms")[2]
    library = None
    for named, there, here in re.findall(r"^\|(.*?)\| `(.*)` \| `(.*)` \|$", text, re.MULTILINE):
        library = named.strip(" `") or library
        yield library, there, here


@pytest.mark.parametrize(("library", "there", "here"), list(idioms()))
def test_idioms(library, there, here):
    arguments = {
        "x": np.float32([1, 5, 2, 7, 3]),
        "offsets": np.array([0, 2, 5]),
        "keys": np.array([2, 0, 1, 0, 2]),
        "bins": 3,
        "rows": (pl.Series if library == "Polars" else ak.Array)([[1.0, 5.0], [2.0, 7.0, 3.0]]),
    }
    names = {"np": np, "ak": ak, "pl": pl, "sf": sf}
    if library == "torch_scatter":
        torch = pytest.importorskip("torch")
        exec("from segfold.torch import *", names)
        arguments |= {name: torch.tensor(arguments[name]) for name in ("x", "offsets", "keys")}
    used = {name: value for name, value in arguments.items() if re.search(rf"\b{name}\b", here)}
    ours = sf.jit(eval(f"lambda {', '.join(used)}: {here}", names))(**used)
    theirs = eval(there, names | arguments)
    as_list = [(x.to_list if hasattr(x, "to_list") else x.tolist)() for x in (ours, theirs)]
    assert as_list[0] == as_list[1] or as_list[0] == pytest.approx(as_list[1])
