"""`python -m mfgym.train`"""

import argparse

from mfgym.command import run_command
from mfgym.train.config import TrainConfig
from mfgym.train.loop import train

if __name__ == "__main__":
    first_look = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    first_look.add_argument("--preset")
    paper = first_look.parse_known_args()[0].preset == "paper"
    run_command(TrainConfig, train, TrainConfig.paper() if paper else None)
