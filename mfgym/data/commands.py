"""The subcommands of `python -m mfgym.data`."""

from typing import Annotated

from tyro.conf import subcommand

from mfgym.data.forecast import forecast
from mfgym.data.generate import GenerateConfig, generate
from mfgym.data.importing import ImportConfig, import_recordings
from mfgym.data.inspection import InspectConfig, inspect
from mfgym.data.stages import DepthConfig, EncodeConfig, run_depth, run_encode

Command = (
    Annotated[ImportConfig, subcommand("import")]
    | Annotated[InspectConfig, subcommand("inspect")]
    | Annotated[DepthConfig, subcommand("depth")]
    | Annotated[EncodeConfig, subcommand("encode")]
    | Annotated[GenerateConfig, subcommand("generate")]
)


def run(config: Command) -> None:
    match config:
        case ImportConfig(dry_run=True):
            forecast(config)
        case ImportConfig():
            import_recordings(config)
        case InspectConfig():
            inspect(config)
        case DepthConfig():
            run_depth(config)
        case EncodeConfig():
            run_encode(config)
        case GenerateConfig():
            generate(config)
