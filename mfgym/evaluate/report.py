"""Results as terminal tables, JSON and one self-contained page."""

import base64
import json
from dataclasses import asdict
from hashlib import sha256
from importlib import resources
from importlib.metadata import version
from pathlib import Path

import jinja2
import rich.box
import rich.table
import torch
from rich.console import Console

from mfgym.atomic import replace_file
from mfgym.evaluate.config import EvaluateConfig
from mfgym.evaluate.results import Section
from mfgym.model.device import fastest_dtype
from mfgym.model.files import find_model

RESULTS = ("results.json", "report.html")


class Report:
    def __init__(self, config: EvaluateConfig, device: torch.device, out: Path) -> None:
        self._out = out
        self._sections: dict[str, Section] = {}
        self._seconds: dict[str, float] = {}
        settings = asdict(config) | config.sizes._asdict() | {"sections": config.chosen}
        if config.data is not None and not config.quick:
            settings["seeds"] = config.seeds
        self._about = {
            "settings": settings,
            "environment": {
                "weights sha256": sha256(find_model(config.model).read_bytes()).hexdigest(),
                "device": str(device),
                "precision": str(fastest_dtype(device)),
                "threads": torch.get_num_threads(),
                **{name: version(name) for name in ("torch", "torchmetrics", "transformers")},
            },
        }

    def add(self, name: str, section: Section, seconds: float) -> None:
        """Print a finished section, and rewrite both files with it."""
        self._sections[name], self._seconds[name] = section, round(seconds, 1)
        _print(section)
        sections = {
            name: {"seconds": self._seconds[name], "tables": list(map(asdict, section.tables))}
            for name, section in self._sections.items()
        }
        record = self._about | {"sections": sections}
        texts = json.dumps(record, indent=1, default=str, allow_nan=False), self._page()
        for file, text in zip(RESULTS, texts, strict=True):
            replace_file(self._out / file, text.encode(errors="replace"))

    def _page(self) -> str:
        source = (resources.files("mfgym.evaluate") / "report.html").read_text(encoding="utf-8")
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
        return environment.from_string(source).render(sections=self._sections, **self._about)


def _print(section: Section) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 120
    console.rule(section.title)
    for table in (table for table in section.tables if not table.detail):
        console.print(f"\n{table.title}. {table.note}")
        shown = rich.table.Table(
            *table.columns, box=rich.box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False
        )
        for column in shown.columns:
            column.overflow = "fold"
        for row in table.text:
            shown.add_row(*row)
        console.print(shown)
