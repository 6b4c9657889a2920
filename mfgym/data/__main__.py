"""`python -m mfgym.data`"""

if __name__ == "__main__":  # the import's worker processes load this module, and need no torch
    from mfgym.command import run_command
    from mfgym.data.commands import Command, run

    run_command(Command, run)
