"""`python -m mfgym.evaluate`"""

from mfgym.command import run_command
from mfgym.evaluate.config import EvaluateConfig
from mfgym.extras import needs_extra


def main(config: EvaluateConfig) -> None:
    with needs_extra("evaluate"):
        from mfgym.evaluate.run import evaluate
    evaluate(config)


if __name__ == "__main__":
    run_command(EvaluateConfig, main)
