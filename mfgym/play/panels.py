"""Drawing the viewer's window."""

import math

import numpy as np
import pygame

from mfgym.dream.episode import Episode
from mfgym.env.window import crisp
from mfgym.geometry.view import SKY

_GAP, _LINE = 12, 22
_VIEW = pygame.Rect(_GAP, _GAP + _LINE, 768, 448)
_MAP = pygame.Rect(_VIEW.right + _GAP, _VIEW.top, 256, 256)
_THUMBNAIL = (96, 56)
_STRIP_TOP = _VIEW.bottom + _GAP + _LINE
SIZE = (_MAP.right + _GAP, _STRIP_TOP + _THUMBNAIL[1] + _GAP + _LINE + 6)

_MAP_CELLS, _CELLS_A_BLOCK = 128, 2
_BACK, _PANEL, _TEXT, _DIM = (22, 24, 29), (36, 39, 46), (232, 234, 238), (150, 156, 168)
_ACCENT, _ALERT = (255, 214, 80), (255, 110, 100)
_HELP = (
    ("W A S D", "walk"),
    ("mouse, arrows", "look (click first)"),
    ("space", "jump"),
    ("ctrl, shift", "sprint, sneak"),
    ("M", "memory on or off"),
    ("V", "voxel world beside"),
    ("R", "record"),
    ("C", "save point cloud"),
    ("F5, F9", "save, load world"),
    ("N", "new world"),
    ("esc", "free mouse, quit"),
)


class Panels:
    def __init__(self, screen: pygame.Surface) -> None:
        pygame.font.init()
        self._screen, self._font = screen, pygame.Font(None, 22)

    def draw(
        self, episode: Episode, voxel: np.ndarray | None, fps: float, notice: str, recording: bool
    ) -> None:
        """Draw the dream, with the `voxel` world's frame beside it if one is given."""
        self._screen.fill(_BACK)
        self._views(episode.view.rgb, voxel)
        self._keyframes(episode)
        self._map(episode)
        for row, (keys, meaning) in enumerate(_HELP):
            top = _MAP.bottom + _GAP + row * _LINE
            self._write(keys, _MAP.left, top, _TEXT)
            self._write(meaning, _MAP.left + 116, top, _DIM)
        memory = episode.memory
        off = memory.mode == "temporal"
        state, stored = "off" if off else "on", len(memory.keyframes)
        status = f"{fps:.0f} fps     memory {state}     {stored} keyframes"
        self._write(status, _GAP, _GAP, _ALERT if off else _TEXT)
        self._write(notice, _GAP, SIZE[1] - _LINE - 2, _ALERT if recording else _DIM)

    def _views(self, dream: np.ndarray, voxel: np.ndarray | None) -> None:
        if voxel is None:
            self._screen.blit(crisp(dream, _VIEW.size), _VIEW)
            return
        width, height = _VIEW.width // 2, _VIEW.height // 2
        for column, (name, rgb) in enumerate((("dream", dream), ("voxel world, same keys", voxel))):
            left, top = _VIEW.left + column * (width + 4) - 2, _VIEW.top + height // 2
            self._screen.blit(crisp(rgb, (width, height)), (left, top))
            self._write(name, left, top - _LINE, _DIM)

    def _keyframes(self, episode: Episode) -> None:
        recall = episode.recall
        title = "retrieved keyframes" + (" (revisiting)" if recall and recall.revisiting else "")
        self._write(title, _GAP, _STRIP_TOP - _LINE + 2, _DIM)
        for slot, (step, view) in enumerate(recall.retrieved.items() if recall else ()):
            left = _GAP + slot * _THUMBNAIL[0]
            area = self._screen.blit(crisp(view.rgb, _THUMBNAIL), (left, _STRIP_TOP))
            pygame.draw.rect(self._screen, _BACK, area, 1)
            self._write(str(step), left + 4, _STRIP_TOP + 3, _BACK)

    def _map(self, episode: Episode) -> None:
        """The remembered points from above, north up, with the keyframes' cameras."""
        pose, points = episode.view.pose, episode.memory.cloud.near
        cells = np.floor((points["xyz"][:, ::2] - pose[:3:2]) * _CELLS_A_BLOCK).astype(int)
        cells += _MAP_CELLS // 2
        inside = ((cells >= 0) & (cells < _MAP_CELLS)).all(1) & (points["surface"] != SKY)
        shown = np.flatnonzero(inside)
        shown = shown[np.argsort(points["xyz"][shown, 1])]  # the highest is drawn last
        picture = np.full((_MAP_CELLS, _MAP_CELLS, 3), _PANEL, np.uint8)
        picture[cells[shown, 1], cells[shown, 0]] = points["rgb"][shown]
        self._screen.blit(crisp(picture, _MAP.size), _MAP)
        self._write("memory, from above", _MAP.left, _GAP, _DIM)

        scale = _CELLS_A_BLOCK * _MAP.width / _MAP_CELLS
        retrieved = episode.recall.retrieved if episode.recall else {}
        for step, view in episode.memory.keyframes.items():
            x, y = (view.pose[:3:2] - pose[:3:2]) * scale + _MAP.center
            if _MAP.collidepoint(x, y):
                pygame.draw.circle(self._screen, _ACCENT if step in retrieved else _BACK, (x, y), 2)
        angles = (math.radians(pose[4] + corner) for corner in (0, 140, -140))
        arrow = [(_MAP.centerx - 7 * math.sin(a), _MAP.centery + 7 * math.cos(a)) for a in angles]
        pygame.draw.polygon(self._screen, _ALERT, arrow)

    def _write(self, text: str, left: int, top: int, colour: tuple[int, int, int]) -> None:
        self._screen.blit(self._font.render(text, True, colour), (left, top))
