"""The other processes of a job on several devices, where no launcher such as torchrun or srun has started them.

Lightning would run the calling program again for each: a whole sweep, or a script with all its other work. Here each
runs this one job, and none outlives the first.
"""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any
from unittest.mock import patch

import torch
from lightning import Trainer
from lightning.pytorch.strategies.launchers import _MultiProcessingLauncher, _SubprocessScriptLauncher

from lmrl.devices import has_other_devices
from lmrl.errors import UserError, require
from lmrl.runs.console import messages
from lmrl.runs.folder import is_first_process

PARENT = "LMRL_PARENT"
SECONDS_TO_FOLLOW = 30
"""How long a process may go on after another has failed. On a CPU it notices at once; NCCL would wait."""
_LOST = ("Connection closed by peer", "Connection reset by peer", "Broken pipe")


def require_right_processes(trainer: Trainer) -> None:
    """Refuse a launcher's processes that are not one for each device. Lightning would go on with too few, or twice."""
    cluster = getattr(trainer.strategy, "cluster_environment", None)
    spawns = isinstance(trainer.strategy.launcher, _MultiProcessingLauncher)
    require(not spawns, "A strategy that forks or spawns cannot be used. Run a script or a command, with strategy=ddp.")
    wanted = trainer.num_devices * trainer.num_nodes
    if cluster is None:
        right = is_first_process() and not (
            torch.distributed.is_torchelastic_launched() and os.environ["WORLD_SIZE"] != "1"
        )
    else:
        right = cluster.world_size() == wanted
    require(
        right,
        f"devices × num_nodes is {wanted}, but the launcher started another number of processes. "
        "Set trainer.devices to the number on each node, and trainer.num_nodes to the number of nodes.",
    )
    if cluster:
        cluster.validate_settings(trainer.num_devices, trainer.num_nodes)


@contextmanager
def other_ranks(trainer: Trainer, command: Sequence[str]) -> Iterator[None]:
    """Run `lmrl COMMAND` for each other device of this node, for as long as the context lasts."""
    strategy: Any = trainer.strategy
    scripted = isinstance(strategy.launcher, _SubprocessScriptLauncher)
    if PARENT in os.environ:
        threading.Thread(target=_follow_parent, args=[int(os.environ[PARENT])], daemon=True).start()
    starts_them = scripted and not strategy.cluster_environment.creates_processes_externally
    try:
        with _started(strategy, command) if starts_them else nullcontext():
            yield
            strategy.barrier()  # A process that exits while gloo's threads still hold its tensors is aborted.
    except RuntimeError as error:
        if trainer.world_size > 1 and any(sign in str(error) for sign in _LOST):
            raise UserError("Another of the job's processes has ended, so this one does. Checkpoints stand.") from error
        raise


@contextmanager
def _started(strategy: Any, command: Sequence[str]) -> Iterator[None]:
    cluster = strategy.cluster_environment
    shared = {"MASTER_ADDR": cluster.main_address, "MASTER_PORT": str(cluster.main_port), "LOCAL_RANK": "0"}
    shared |= {"NODE_RANK": str(cluster.node_rank()), "WORLD_SIZE": str(strategy.num_processes * strategy.num_nodes)}
    done, threads = threading.Event(), torch.get_num_threads()
    with patch.dict(os.environ, shared):
        children = [
            subprocess.Popen(
                [sys.executable, "-m", "lmrl", *command],
                env=os.environ | {"LOCAL_RANK": str(rank), PARENT: str(os.getpid())},
            )
            for rank in range(1, strategy.num_processes)
        ]
        threading.Thread(target=_follow_children, args=[children, done], daemon=True).start()
        try:
            yield
        finally:
            done.set()
            for child in children:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(1)
                child.kill()
                child.wait()
            if has_other_devices():
                torch.distributed.destroy_process_group()
            torch.set_num_threads(threads)


def _follow_children(children: Sequence[subprocess.Popen[bytes]], done: threading.Event) -> None:
    while not done.wait(0.5):
        failed = next((child for child in children if child.poll()), None)
        if failed and not done.wait(SECONDS_TO_FOLLOW):
            messages.print(f"lmrl: Another of the job's processes ended with status {failed.returncode}.")
            os._exit(1)


def _follow_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
