"""Types of flag that several commands share."""

from pathlib import Path

import click

FILE = click.Path(dir_okay=False, path_type=Path)
PORT = click.IntRange(0, 65535)
