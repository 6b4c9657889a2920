"""What a store holds: a summary, and a video with the actions drawn on."""

from collections import Counter

import numpy as np
from PIL import Image, ImageDraw
from rich.filesize import decimal

from mfgym.data import shelf
from mfgym.data.config import InspectConfig
from mfgym.data.episode import SIZES, Episode
from mfgym.data.log import stretches
from mfgym.data.store import Store
from mfgym.data.video import write_video
from mfgym.geometry import controls as c

_EPISODES, _FRAMES, _NOTES = 4, 100, 20  # the most that are shown
_ARROW = 4  # pixels a degree


def inspect(config: InspectConfig) -> None:
    store, path = Store(config.store), config.preview or config.store / "preview.mp4"
    if config.preview and path.exists():
        raise FileExistsError(f"{path} exists; choose another --preview")
    print(summary(store))
    episodes = [episode for episode in store.episodes if episode.about.usable]
    shown = episodes[:: max(len(episodes) // _EPISODES, 1)][:_EPISODES]
    if frames := [frame for episode in shown for frame in _annotated(episode)]:
        write_video(path, frames)
        print(f"preview     {path}")


def summary(store: Store) -> str:
    abouts = [episode.about for episode in store.episodes]
    frames, usable = sum(a.frames for a in abouts), sum(a.usable for a in abouts)
    kinds = Counter(f"{a.format}{'' if a.posed else ' without poses'}" for a in abouts)
    lines = [
        ("recordings", ", ".join(f"{count} {kind}" for kind, count in kinds.items())),
        ("frames", f"{frames:,} ({frames / c.TICKS_A_SECOND / 3600:.2f} hours)"),
        ("usable", f"{usable:,} ({usable / frames:.1%}); the rest show a GUI or are damaged"),
        ("revisits", f"{sum(a.revisits for a in abouts) / max(usable, 1):.1%} of those"),
    ]
    for name, parts in zip(("training", "validation"), store.split(), strict=True):
        lines.append(
            (name, f"{sum(p.frames for p in parts):,.0f} frames of {len(parts)} recordings")
        )
    for stage in sorted(path for path in store.folder.iterdir() if path.is_dir()):
        if sizes := [path.stat().st_size for path in stage.glob(f"*{shelf.SUFFIX}")]:
            lines.append(
                (stage.name, f"{len(sizes)} of {len(abouts)} files, {decimal(sum(sizes))}")
            )
    notes = [("note", f"{a.source}: {note}") for a in abouts for note in a.notes]
    if len(notes) > _NOTES:
        notes[_NOTES:] = [("note", f"and {len(notes) - _NOTES} more")]
    return "\n".join(f"{name:11} {text}" for name, text in (*lines, *notes))


def _annotated(episode: Episode) -> list[np.ndarray]:
    """Frames of its longest stretch, each with the action that leads to the next, and its depth."""
    (log, _), (height, width) = episode.log(), SIZES[0]
    frames = max(stretches(log.usable), key=len)[:_FRAMES]
    sheets = np.zeros((len(frames), height, 2 * width, 3), np.uint8)
    sheets[:, :, :width] = episode.pictures(frames, SIZES[0])
    if episode.stage("depth").exists():
        depth = np.stack([view.depth for view in episode.views(frames, log.poses, SIZES[0])])
        sheets[:, :, width:] = (255 * (depth > 0) / (1 + depth / 4))[..., None]
    drawn = []
    for frame, sheet in zip(frames, sheets, strict=True):
        picture, action = Image.fromarray(sheet), log.actions[frame]
        draw = ImageDraw.Draw(picture)
        held = [c.NAMES[i] for i in np.flatnonzero(action) if i not in (c.PITCH, c.YAW)]
        turn = f"pitch {action[c.PITCH]:+.2f}  yaw {action[c.YAW]:+.2f}"
        text = f"{episode.path.stem}\nframe {frame}   {turn}\n{'  '.join(held)}"
        draw.text((4, 2), text, "yellow", stroke_width=1, stroke_fill="black")
        centre = np.array([width, height]) / 2
        draw.line([*centre, *(centre + _ARROW * action[[c.YAW, c.PITCH]])], "yellow", 2)
        drawn.append(np.array(picture))
    return drawn
