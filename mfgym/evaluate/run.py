"""An evaluation from start to finish."""

import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from mfgym.env.images import read_image
from mfgym.evaluate import ablations, efficiency, i3d, loops, prediction, revisit, trunks, walks
from mfgym.evaluate.config import EvaluateConfig, SectionName
from mfgym.evaluate.report import RESULTS, Report
from mfgym.evaluate.results import Section
from mfgym.evaluate.workshop import Workshop

_SECTIONS: dict[SectionName, Callable[[Workshop], Section]] = {
    "routes": revisit.section,
    "prediction": prediction.section,
    "efficiency": efficiency.section,
    "loops": loops.section,
    "walks": walks.section,
    "trunks": trunks.section,
    "ablations": ablations.section,
}


def evaluate(config: EvaluateConfig) -> Path:
    """Run the chosen sections, saving after each, and return the folder of results."""
    out = config.out or Path("evaluations", f"{datetime.now():%Y%m%d-%H%M%S}")
    if not config.overwrite and any((out / name).exists() for name in RESULTS):
        raise FileExistsError(f"{out} holds results; choose another --out, or pass --overwrite")
    shop = Workshop(config)
    _check_inputs(shop)
    out.mkdir(parents=True, exist_ok=True)
    report = Report(config, shop.device, out)
    for name in config.chosen:
        began = time.monotonic()
        report.add(name, _SECTIONS[name](shop), time.monotonic() - began)
    print(f"Wrote {' and '.join(str(out / name) for name in RESULTS)}")
    return out


def _check_inputs(shop: Workshop) -> None:
    """Whatever will be refused is refused before the first section runs."""
    config, sizes = shop.config, shop.sizes
    if config.image is not None:
        read_image(config.image, *shop.size)
    if config.data is not None and not {"prediction", "efficiency"} & set(config.chosen):
        raise ValueError("only the sections prediction and efficiency read --data")
    if "trunks" in config.chosen and shop.dream.network.trunks is None:
        raise ValueError(f"{config.model} has no head that judges trunks")
    if "efficiency" in config.chosen:
        shop.own_clips(sizes.episode_steps)
    own = shop.own_clips(sizes.history + sizes.horizon) if "prediction" in config.chosen else []
    runs = (len(own) or sizes.seeds) * (sizes.horizon // i3d.CLIP_FRAMES)
    if shop.i3d is not None and runs < i3d.LEAST_CLIPS:
        raise ValueError(
            f"FVD needs {i3d.LEAST_CLIPS} runs of {i3d.CLIP_FRAMES} dreamed frames, and these "
            f"settings give {runs}; score more clips (--seeds) or a longer --horizon"
        )
    if set(config.chosen) - {"routes", "efficiency", "trunks"}:
        _ = shop.judge
