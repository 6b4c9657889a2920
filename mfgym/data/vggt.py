"""Depth from VGGT, as in the paper. It gives no labels, so those are the shipped model's."""

from contextlib import nullcontext
from threading import Lock

import numpy as np
import torch
import torch.nn.functional as F

from mfgym.data.depth import Estimate, ModelDepth
from mfgym.data.episode import SIZES
from mfgym.geometry import camera
from mfgym.geometry.view import SKY
from mfgym.memory.scale import window_scale
from mfgym.model.device import fastest_autocast
from mfgym.model.inputs import planes

WEIGHTS = "facebook/VGGT-1B"
_WIDTH, _PATCH = 518, 14
_ENOUGH_TRAVEL = 0.3  # blocks: the spread of the cameras from which their scale can be trusted


class VggtDepth(ModelDepth):
    def __init__(self, device: torch.device) -> None:
        try:
            from vggt.models.vggt import VGGT
            from vggt.utils.pose_enc import pose_encoding_to_extri_intri
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                f"{error.name} is not installed. VGGT pins an old NumPy, so install it with `pip "
                "install --no-deps git+https://github.com/facebookresearch/vggt einops`, beside "
                "mfgym's `evaluate` extra"
            ) from error
        super().__init__(device)
        self.reads, self._device, self._cameras = SIZES[0], device, pose_encoding_to_extri_intri
        network = VGGT.from_pretrained(WEIGHTS, enable_point=False, enable_track=False)
        self._network, self._turn = network.to(device).eval(), Lock()

    @torch.inference_mode()
    def __call__(self, rgb: np.ndarray, poses: np.ndarray, posed: bool) -> Estimate:
        """VGGT's scale is arbitrary. It is put in blocks by the recorded cameras' travel; or, if
        that is too little, by the shipped model's estimate, for alignment to correct."""
        pictures = planes(torch.tensor(rgb, device=self._device)).float()
        small = F.interpolate(pictures, self.size, mode="area").round().byte().permute(0, 2, 3, 1)
        views = super().__call__(small.cpu().numpy(), poses, posed).views

        size = round(rgb.shape[1] * _WIDTH / rgb.shape[2] / _PATCH) * _PATCH, _WIDTH
        # Its heads leave low precision on CUDA alone. One window at a time fits a GPU's memory.
        with self._turn, fastest_autocast(self._device) if pictures.is_cuda else nullcontext():
            found = self._network(F.interpolate(pictures / 255, size, mode="bicubic").clamp(0, 1))
        maps = torch.stack([found["depth"][0, ..., 0], found["depth_conf"][0]]).float()
        depth, confidence = F.interpolate(maps, self.size, mode="nearest-exact").cpu().numpy()
        extrinsics = self._cameras(found["pose_enc"].float(), size)[0][0].cpu().numpy()
        eyes = -np.einsum("nij,ni->nj", extrinsics[..., :3], extrinsics[..., 3])

        travel, land = _spread(camera.eye(poses)), views.surface != SKY
        if posed and travel > _ENOUGH_TRAVEL and _spread(eyes) > 0:
            scale, doubt = travel / _spread(eyes), 1.0
        else:
            scale, doubt = window_scale(depth, land * confidence, views.depth), np.inf
        return Estimate(views._replace(depth=scale * depth), land * confidence, doubt)


def _spread(points: np.ndarray) -> float:
    return float(np.sqrt(points.var(0).sum()))
