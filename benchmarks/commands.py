"""Whole commands as a user types them, start-up included, each in a new folder with an empty data cache."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import command_inputs
from benchmarks.harness import Bench, Cases, Timing
from benchmarks.rows_commands import COMMANDS, SCALING, Command

POLL_SECONDS = 0.02
SHORT_SECONDS = 8
"""A command that takes less is timed three times."""


def timed(line: Sequence[str]) -> Timing:
    """Its peak is that of the process's own memory, without mapped files, which the system can drop at any time."""
    timing = Timing()
    while len(timing.seconds) < (3 if sum(timing.seconds[:1]) < SHORT_SECONDS else 1):
        with TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
            started, environment = time.perf_counter(), os.environ | {"HF_DATASETS_CACHE": folder}
            process = subprocess.Popen(line, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=log)
            while process.poll() is None:
                if own := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                    timing.peak_bytes = max(timing.peak_bytes, 1024 * int(own[1]))
                with suppress(subprocess.TimeoutExpired):
                    process.wait(POLL_SECONDS)
            timing.seconds.append(time.perf_counter() - started)
            timing.outputs.append([])
            if process.returncode:
                raise RuntimeError(f"{' '.join(line)} failed: {Path(log.name).read_text()[-2000:]}")
    return timing


def _all(commands: Sequence[Command], bench: Bench) -> Cases:
    """A word may name an input as `{name}`."""
    fill = partial(re.sub, r"\{(\w+)\}", lambda name: command_inputs.path(bench, name[1]))
    lines = {command.title: [sys.executable, *map(fill, command.words)] for command in commands}
    return {title: timed(line) for title, line in lines.items()}


every_command, scaling = partial(_all, COMMANDS), partial(_all, SCALING)
