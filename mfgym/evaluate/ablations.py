"""Memory Forcing's Table 3: each way of training, from scratch and for the same number of steps."""

from mfgym.dream.core import Dream
from mfgym.evaluate.prediction import LONG_TERM, NEW_SCENES, Subject, compare, voxel_clips
from mfgym.evaluate.results import Row, Section, Table
from mfgym.evaluate.workshop import Workshop
from mfgym.model.config import PRESETS
from mfgym.model.files import find_model, read_tensors, shared_model
from mfgym.train.config import TrainConfig
from mfgym.train.loop import train
from mfgym.train.recipes import RECIPES

_ROUNDS = 4


def section(shop: Workshop) -> Section:
    steps, subjects = shop.sizes.train_steps, []
    preset = next((name for name, c in PRESETS.items() if (c.height, c.width) == shop.size), None)
    if preset is None:
        raise ValueError(f"no preset draws frames of {shop.size}, as {shop.config.model} does")
    if PRESETS[preset].latent:
        raise ValueError("the ablations train on pixels, which the paper preset does not")
    rows: list[Row] = []
    for name, recipe in RECIPES.items():
        if recipe.land:  # which goes unused with the recorded poses that these are scored on
            continue
        round_steps = -(-steps // _ROUNDS)
        run = TrainConfig(
            shop.config.runs / f"{preset}-{steps}" / name, preset, name,
            steps=steps, batch_frames=16, batches=2, walk_frames=72,
            round_steps=round_steps, chain_after=round_steps,
            walks=4 * min(max(steps // 100, 1), 20), device=shop.config.device,
            previews=False,
        )  # fmt: skip
        train(run)
        dream = Dream(shared_model(run.out, shop.device))
        subjects.append(Subject(recipe.title, dream, recipe.memory))
        spent = read_tensors(find_model(run.out), "model")[1]["training"]["progress"]
        rows.append(
            {
                "Recipe": recipe.title,
                "Steps": spent["step"],
                "Frames": spent["frames"],
                "Core-minutes": round(spent["cpu_seconds"] / 60, 1),
                "Scored with": f"{recipe.memory}, {dream.denoise_steps} denoising steps",
            }
        )
    note = f"The {preset} preset, one training seed. Intervals cover the clips, not the training."
    found = [compare(shop, t, voxel_clips(shop, t), subjects) for t in (LONG_TERM, NEW_SCENES)]
    return Section(
        "Ablations (Memory Forcing, Table 3)",
        [Table("Budgets", note, rows), *(table for table, _ in found)],
        [picture for _, drawn in found for picture in drawn],
    )
