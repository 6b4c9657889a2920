"""The viewer's loop: read the player, step the env, draw."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pygame

from mfgym.cloud import save_cloud
from mfgym.env.actions import to_vector
from mfgym.env.dream import DreamEnv
from mfgym.env.snapshot import Snapshot
from mfgym.env.tasks import TASKS
from mfgym.env.voxel import VoxelEnv
from mfgym.env.window import open_window
from mfgym.geometry.controls import TICKS_A_SECOND
from mfgym.play import panels
from mfgym.play.controls import read_action
from mfgym.play.recorder import Format, Recorder, new_path

if TYPE_CHECKING:
    from mfgym.sb3 import Agent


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
    world: Path | None = None
    """Carry on in a world that F5 saved, or in any snapshot."""
    agent: Path | None = None
    """Watch the agent in this folder, which agents/ppo.py made."""
    task: str | None = None
    """By default the agent's, or else explore. With an agent, each ending starts the next seed."""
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
        if self.world and (self.biome or self.image or self.clip):
            raise ValueError("--world is a start of its own; leave out --biome, --image and --clip")


class Viewer:
    def __init__(self, config: PlayConfig) -> None:
        self.config, self.seed = config, config.seed
        self.agent = _load_agent(config.agent) if config.agent else None
        saved = Snapshot.load(config.world) if config.world else None
        self.dream = DreamEnv(
            task=config.task or _task_of(self.agent, saved),
            actions="vpt",
            model=config.model,
            denoise_steps=config.denoise_steps,
            device=config.device,
        )
        if self.agent and self.agent.size != self.dream.network.config.size:
            raise ValueError(f"{config.agent} was trained on frames of another size; pass --model")
        # Only ever shown: it takes the same actions, and nothing of it reaches the dream.
        in_voxels = not (config.image or config.clip or self.dream.network.starts)
        self._twin = VoxelEnv(self.dream.task, "vpt") if in_voxels else None
        self.voxel = self._twin
        self.running, self.comparing = True, False
        self.recorder: Recorder | None = None
        self._saved: tuple[Path, Snapshot | None] | None = None  # the dream's, and its twin's
        self._reset()
        if config.world:
            self._saved = config.world, None
            self._restore(*self._saved)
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
        if self.agent and not action.any():
            action = to_vector(self.agent.actions, self.agent.act(self.dream.episode.view.rgb))
        self.play(action)
        self._clock.tick(TICKS_A_SECOND)
        if self.agent and self.dream.ended:
            ended = f"seed {self.seed} earned {self._earned:.2f}"
            self.seed += 1
            self._reset()
            self.notice = ended

    def play(self, action: np.ndarray) -> None:
        """Take a step, and show it."""
        frame, reward, *_ = self.dream.step(action)
        self._earned += reward
        truth = self.voxel.step(action)[0] if self.voxel else None
        if self.recorder:
            self._record(self.recorder, frame)
        beside, fps = truth if self.comparing else None, self._clock.get_fps()
        self._panels.draw(self.dream.episode, beside, fps, self.notice, self.recorder is not None)
        pygame.display.flip()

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
                self.notice = "this dream has no voxel world beside it"
            case pygame.K_v:
                self.comparing = not self.comparing
            case pygame.K_r if self.recorder:
                self._stop_recording()
            case pygame.K_r:
                self._start_recording()
            case pygame.K_c:
                self._save_cloud()
            case pygame.K_F5:
                self._save_world()
            case pygame.K_F9:
                self._load_world()
            case pygame.K_n:
                self._stop_recording()
                self.seed += 1
                self._reset()

    def _reset(self) -> None:
        options = {name: getattr(self.config, name) for name in self.dream.reset_options}
        self.dream.reset(seed=self.seed, options=options)
        self.voxel, self._earned = self._twin, 0.0
        if self.voxel:
            self.voxel.reset(seed=self.seed, options=options)
        self.notice = f"seed {self.seed}"

    def _save_world(self) -> None:
        path = new_path(self.config.record_folder, "npz")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self.dream.snapshot().save(path)
            self._saved = path, self.voxel.snapshot() if self.voxel else None
            self.notice = f"saved {path}; F9 goes back to it, as does --world"
        except (OSError, ValueError) as error:
            self.notice = f"cannot save the world: {error}"
        print(self.notice)

    def _load_world(self) -> None:
        if self._saved is None:
            self.notice = "no world to go back to; F5 saves one"
            return
        try:
            self._restore(*self._saved)
        except (OSError, ValueError) as error:
            self.notice = f"cannot load the world: {error}"

    def _restore(self, path: Path, twin: Snapshot | None) -> None:
        self.dream.restore(path)
        self.voxel, self.notice = self._twin if twin else None, f"loaded {path}"
        if self.voxel and twin:
            self.voxel.restore(twin)

    def _save_cloud(self) -> None:
        path = new_path(self.config.record_folder, "ply")
        try:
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

    def _record(self, recorder: Recorder, frame: np.ndarray) -> None:
        try:
            recorder.add(frame)
        except OSError as error:
            self._stop_recording(error)
        if recorder.full:
            self._stop_recording()

    def _stop_recording(self, fault: OSError | None = None) -> None:
        """A full disk ends the recording, and not the world."""
        if self.recorder:
            recorder, self.recorder = self.recorder, None
            try:
                recorder.close()
            except OSError as error:
                fault = fault or error
            path = recorder.path
            self.notice = f"{path} ends early: {fault.strerror}" if fault else f"saved {path}"
            print(self.notice)


def _load_agent(path: Path) -> Agent:
    from mfgym.sb3 import Agent

    return Agent.load(path)


def _task_of(agent: Agent | None, saved: Snapshot | None) -> str:
    """Only a built-in one: a name from a file must not choose a module to import."""
    named = saved.made_for.get("task") if saved else agent and agent.task
    return next((name for name, task in TASKS.items() if named in (name, task.__name__)), "explore")
