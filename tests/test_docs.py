"""The docs' Python runs, with smaller numbers, and what they name exists."""

import re
from pathlib import Path

import pytest
import torch
from recordings import vpt_row, write_log

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
QUICKER = {
    "range(100)": "range(5)",
    "num_envs=16": "num_envs=2",
    ", 16, task": ", 1, task",
    ").learn(30_000)": ", n_steps=2, batch_size=2).learn(2)",
    "steps=2000": "steps=1, recipe='full', batches=1, walks=4, walk_frames=17, previews=False",
}


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if snippets(p)], ids=lambda page: page.name)
def test_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_log(Path("recording.jsonl"), [vpt_row()] * 2)
    torch.save({"x": torch.ones(1)}, "i3d_pretrained_400.pt")
    code = "".join(snippets(page))
    if "save_cloud" in code:
        pytest.importorskip("open3d", exc_type=ImportError)
    if re.search(r"\benv\b", code) and page != PAGES[0]:  # which is the README's
        code = snippets(PAGES[0])[0] + code
    for slow, quick in QUICKER.items():
        code = code.replace(slow, quick)
    exec(code, {})


def test_the_papers_table_names_real_code_and_tests():
    table = (ROOT / "docs/papers.md").read_text(encoding="utf-8")
    tests = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/test_*.py"))
    files, names = re.findall(r"`(\S+\.py)`", table), re.findall(r"`(test_\w+)`", table)
    assert min(len(files), len(names)) > 10
    assert [file for file in files if not (ROOT / "mfgym" / file).exists()] == []
    assert [name for name in names if f"def {name}(" not in tests] == []
