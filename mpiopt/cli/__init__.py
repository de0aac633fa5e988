"""The three commands. Nothing here imports xDSL until there is work to do, so that `--help` is quick."""

from mpiopt.cli.opt_command import opt
from mpiopt.cli.run_command import run
from mpiopt.cli.translate_command import translate

__all__ = ["opt", "run", "translate"]
