"""The process in which Hydra's sweeper and launcher run: `python -m lmrl.runs.sweeps.launch FOLDER`.

It has a session of its own, since Ctrl-C would make joblib kill jobs as they save. It stops the sweep when its
standard input closes, so also when the command that started it is killed.
"""

import os
import signal
import sys
from pathlib import Path
from threading import Thread

from hydra import initialize
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException

from lmrl.errors import UserError
from lmrl.runs.sweeps.folder import SweepFolder
from lmrl.runs.sweeps.job import JobRunner, SearchEnded
from lmrl.runs.sweeps.plan import Plan, read_plan
from lmrl.runs.sweeps.ranking import is_maximized

MINUTES_IN_A_YEAR = 365 * 24 * 60
_SETTINGS = (
    *("hydra.sweep.dir=${oc.env:LMRL_SWEEP_DIR}", "hydra.output_subdir=null"),
    *("hydra/hydra_logging=disabled", "hydra/job_logging=disabled"),
)


def launch(sweep: SweepFolder) -> None:
    command, *words = sweep.command()
    plan = read_plan(words)
    os.environ["LMRL_SWEEP_DIR"] = str(sweep.path)  # Hydra's grammar cannot spell every path.
    overrides = [*_SETTINGS, *_plugin_defaults(plan), *plan.hydra, *plan.hydra_overrides()]
    with initialize(config_path=None, job_name=f"lmrl-{command}", version_base=None):
        hydra = GlobalHydra.instance().hydra
        assert hydra is not None
        hydra.multirun(None, JobRunner(command, plan, sweep, Path.cwd()), overrides)


def _plugin_defaults(plan: Plan) -> list[str]:
    """Left alone, joblib would deal jobs in bundles, submitit end them after an hour, and Optuna minimise accuracy."""
    direction = "maximize" if is_maximized(plan.ranking, plan.ranking.metric or "") else "minimize"
    defaults = {
        "hydra/launcher=joblib": "hydra.launcher.batch_size='1'",
        "hydra/launcher=submitit_local": f"hydra.launcher.timeout_min={MINUTES_IN_A_YEAR}",
        "hydra/sweeper=optuna": f"hydra.sweeper.direction={direction}",
    }
    return [default for choice, default in defaults.items() if choice in plan.hydra]


def _stop_when_input_ends(sweep: SweepFolder) -> None:
    os.read(sys.stdin.fileno(), 1)
    sweep.stop.touch()


def main(sweep: SweepFolder) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sweep.stop.touch())  # SLURM sends it to every process of a job.
    Thread(target=_stop_when_input_ends, args=[sweep], daemon=True).start()
    try:
        launch(sweep)
    except SearchEnded:
        sys.exit(1)
    except UserError as error:
        sys.exit(str(error))
    except HydraException as error:
        sys.exit(f"Hydra cannot run the sweep: {str(error).partition('Config search path')[0].strip()}")


if __name__ == "__main__":
    main(SweepFolder(Path(sys.argv[1])))
