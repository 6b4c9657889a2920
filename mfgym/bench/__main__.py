"""`python -m mfgym.bench`"""

from mfgym.bench.config import BenchConfig
from mfgym.bench.run import bench
from mfgym.command import run_command

if __name__ == "__main__":
    run_command(BenchConfig, bench)
