"""What all commands share: `--help`, and how they end."""

import atexit
import gc
import io
import os
import sys
import textwrap
from collections.abc import Callable, Sequence
from typing import NoReturn

import yaml

from lmrl.errors import UserError
from lmrl.runs.config import Config, compose, groups
from lmrl.runs.console import show_logs
from lmrl.runs.sweeps.plan import examples, is_sweep

_SWEEPS = """
Sweeps:
    -m key=a,b other=c,d    a job for each combination, ranked and plotted in run_dir
    sweep={} | FILE.yaml    a stored sweep
    sweep.metric=, sweep.direction=max | min, sweep.x=, sweep.y=    what to rank by, and what to plot
    hydra/launcher=joblib | submitit_local | submitit_slurm    with their hydra.launcher.* keys
"""


def run_command(
    name: str,
    usage: str | None,
    job: Callable[[list[str]], object],
    words: Sequence[str],
    configure: Callable[[Sequence[str]], Config] | None = None,
) -> NoReturn:
    """Run a job on the command line's words. A user's mistake is a few lines, and an interrupted job never exits 0.

    A command that can be swept gives `configure`, which composes a job's config and runs nothing.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # As every file is, and as standard input is read, in any locale.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    atexit.register(gc.freeze)  # Or the collector would spend a second on modules that are about to go.
    try:
        if {"--help", "-h"} & set(words):
            print(_help(name, usage or "") + (_SWEEPS.format(" | ".join(examples())) if configure else ""))
        elif is_sweep(words):
            from lmrl.runs.sweeps.running import run_sweep  # Only now, since it loads matplotlib.

            if not configure:
                raise UserError("Only train and evaluate can be swept with -m.")
            show_logs()
            run_sweep(name, words, configure)
        else:
            show_logs()
            job(list(words))
        sys.stdout.flush()
    except UserError as error:
        sys.exit(f"lmrl {name}: {error}")
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        sys.exit(f"lmrl {name}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(0)


def _help(name: str, usage: str) -> str:
    choices = [
        textwrap.fill(f"{group}={'|'.join(options)}".replace("|", " | "), 100, subsequent_indent="    ")
        for group, options in groups(name).items()
    ]
    sections = {"Choices": "\n".join(choices), "Keys and defaults": yaml.safe_dump(compose(name, []), sort_keys=False)}
    return usage + "".join(f"\n{title}:\n{textwrap.indent(body, '    ')}\n" for title, body in sections.items() if body)
