"""Recordings of Minecraft, and the episode store that training reads."""

from mfgym.data.vpt import read_vpt_actions

__all__ = ["read_vpt_actions"]
