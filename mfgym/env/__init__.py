"""The Gymnasium envs, their actions, tasks and snapshots."""

from mfgym.env.snapshot import Snapshot
from mfgym.env.task import Seen, Task

__all__ = ["Seen", "Snapshot", "Task"]
