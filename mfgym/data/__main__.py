"""`python -m mfgym.data`"""

from importlib import import_module
from typing import Annotated

from tyro.conf import subcommand

from mfgym.command import run_command
from mfgym.data import config

Command = (
    Annotated[config.ImportConfig, subcommand("import")]
    | Annotated[config.InspectConfig, subcommand("inspect")]
    | Annotated[config.DepthConfig, subcommand("depth")]
    | Annotated[config.EncodeConfig, subcommand("encode")]
    | Annotated[config.GenerateConfig, subcommand("generate")]
)


def run(command: Command) -> None:
    """Loads the one module that it needs: torch alone takes longer than a small import."""
    match command:
        case config.ImportConfig(dry_run=True):
            import_module("mfgym.data.forecast").forecast(command)
        case config.ImportConfig():
            import_module("mfgym.data.importing").import_recordings(command)
        case config.InspectConfig():
            import_module("mfgym.data.inspection").inspect(command)
        case config.DepthConfig():
            import_module("mfgym.data.stages").run_depth(command)
        case config.EncodeConfig():
            import_module("mfgym.data.stages").run_encode(command)
        case config.GenerateConfig():
            import_module("mfgym.data.generate").generate(command)


if __name__ == "__main__":
    run_command(Command, run)
