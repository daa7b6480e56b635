"""What all commands share: `--help`, and how they end."""

import io
import os
import sys
import textwrap
from collections.abc import Callable, Sequence
from typing import NoReturn

import yaml

from lmrl.errors import UserError
from lmrl.runs.config import compose, groups
from lmrl.runs.console import show_logs


def run_command(name: str, usage: str | None, job: Callable[[list[str]], object], words: Sequence[str]) -> NoReturn:
    """Run a job on the command line's words. A user's mistake is a few lines, and an interrupted job never exits 0."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # As every file is, and as standard input is read, in any locale.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    try:
        if {"--help", "-h"} & set(words):
            print(_help(name, usage or ""))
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
