"""The viewer's loop: read the player, step the env, draw."""

from dataclasses import dataclass
from pathlib import Path

import pygame

from mfgym.env.dream import DreamEnv
from mfgym.env.voxel import VoxelEnv
from mfgym.env.window import open_window
from mfgym.geometry.controls import TICKS_A_SECOND
from mfgym.play import panels
from mfgym.play.controls import read_action
from mfgym.play.recorder import Format, Recorder, new_path


@dataclass(frozen=True)
class PlayConfig:
    """Walk around in the dream."""

    seed: int = 0
    biome: str | None = None
    """Start in this biome. By default the seed picks one that the model was trained on."""
    image: Path | None = None
    """Start in this picture, such as a Minecraft screenshot."""
    clip: Path | None = None
    """Start at the end of this video. A log beside it, of the same name, fills the memory too."""
    model: str = "small"
    """A shipped name, a weight file or a training run's folder."""
    denoise_steps: int | None = None
    """By default 1 over land and 2 without, or 8 for a faithful model."""
    device: str | None = None
    """By default CUDA if present, else the CPU."""
    record_format: Format = "mp4"
    record_folder: Path = Path()

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise ValueError(f"seed must not be negative: {self.seed}")


class Viewer:
    def __init__(self, config: PlayConfig) -> None:
        self.config, self.seed = config, config.seed
        self.dream = DreamEnv(
            actions="vpt",
            model=config.model,
            denoise_steps=config.denoise_steps,
            device=config.device,
        )
        # Only ever shown: it takes the same actions, and nothing of it reaches the dream.
        in_voxels = not (config.image or config.clip or self.dream.network.starts)
        self.voxel = VoxelEnv(actions="vpt") if in_voxels else None
        self.running, self.comparing = True, False
        self.recorder: Recorder | None = None
        self._reset()
        self._panels = panels.Panels(open_window(panels.SIZE))
        self._clock = pygame.Clock()
        self._held: set[int] = set()

    def run(self) -> None:
        try:
            while self.running:
                self.tick()
        finally:
            self._stop_recording()
            pygame.quit()

    def tick(self) -> None:
        tapped, mouse = set(), pygame.Vector2()
        for event in pygame.event.get():
            match event.type:
                case pygame.QUIT:
                    self.running = False
                case pygame.KEYDOWN:
                    self._held.add(event.key)
                    tapped.add(event.key)  # counts even if released within this tick
                    self._command(event.key)
                case pygame.KEYUP:
                    self._held.discard(event.key)
                case pygame.MOUSEBUTTONDOWN:
                    pygame.mouse.set_relative_mode(True)
                case pygame.MOUSEMOTION if pygame.mouse.get_relative_mode():
                    mouse += event.rel
        action = read_action(self._held | tapped, (mouse.x, mouse.y))
        frame = self.dream.step(action)[0]
        truth = self.voxel.step(action)[0] if self.voxel else None
        if self.recorder:
            self.recorder.add(frame)
            if self.recorder.full:
                self._stop_recording()
        beside, fps = truth if self.comparing else None, self._clock.get_fps()
        self._panels.draw(self.dream.episode, beside, fps, self.notice, self.recorder is not None)
        pygame.display.flip()
        self._clock.tick(TICKS_A_SECOND)

    def _command(self, key: int) -> None:
        match key:
            case pygame.K_ESCAPE if pygame.mouse.get_relative_mode():
                pygame.mouse.set_relative_mode(False)
            case pygame.K_ESCAPE:
                self.running = False
            case pygame.K_m if not self.dream.network.config.retrieves:
                self.notice = "this model has temporal memory alone"
            case pygame.K_m:
                memory = self.dream.episode.memory
                memory.mode = "geometry" if memory.mode == "temporal" else "temporal"
            case pygame.K_v if self.voxel is None:
                self.notice = "this dream did not start in the voxel world"
            case pygame.K_v:
                self.comparing = not self.comparing
            case pygame.K_r if self.recorder:
                self._stop_recording()
            case pygame.K_r:
                self._start_recording()
            case pygame.K_c:
                self._save_cloud()
            case pygame.K_n:
                self._stop_recording()
                self.seed += 1
                self._reset()

    def _reset(self) -> None:
        options = {name: getattr(self.config, name) for name in self.dream.reset_options}
        self.dream.reset(seed=self.seed, options=options)
        if self.voxel:
            self.voxel.reset(seed=self.seed, options=options)
        self.notice = f"seed {self.seed}"

    def _save_cloud(self) -> None:
        path = new_path(self.config.record_folder, "ply")
        try:
            from mfgym.cloud import save_cloud

            save_cloud(self.dream, path)
            self.notice = f"saved {path}; to see it: python -m mfgym.cloud {path.name}"
        except (ImportError, OSError, ValueError) as error:
            self.notice = f"cannot save the point cloud: {error}"
        print(self.notice)

    def _start_recording(self) -> None:
        config = self.config
        try:
            first = self.dream.episode.view.rgb
            self.recorder = Recorder(config.record_folder, config.record_format, first)
            self.notice = f"recording {self.recorder.path}"
        except OSError as error:
            self.notice = f"cannot record: {error}"

    def _stop_recording(self) -> None:
        if self.recorder:
            recorder, self.recorder = self.recorder, None
            recorder.close()
            self.notice = f"saved {recorder.path}"
            print(self.notice)
