"""`logger=wandb`. Without a key it logs offline, and it never prompts."""

import json
import logging
import os
import shlex
from collections.abc import Mapping
from typing import Any, Literal
from uuid import uuid4

from lmrl.errors import UserError
from lmrl.metrics.report import Figures, Table
from lmrl.models.usage import FORMAT_VERSION
from lmrl.runs.config import Config
from lmrl.runs.folder import RunFolder
from lmrl.runs.loggers import RunLogger, Status, name_of

log = logging.getLogger(__name__)

STEP = "step"
"""The axis of every curve. wandb's own counter refuses a step that it has seen, as validation and resuming need."""
DEFAULT_PROJECT = "lmrl"
_IDENTITY = "wandb.json"


class Wandb(RunLogger):
    """What is left unset here comes from wandb's own environment variables and settings."""

    def __init__(
        self,
        folder: RunFolder,
        project: str | None = None,
        entity: str | None = None,
        name: str | None = None,
        group: str | None = None,
        tags: list[str] | None = None,
        mode: Literal["online", "offline"] | None = None,
    ) -> None:
        super().__init__(folder)
        self._project, self._name, self._mode = project, name, mode
        self._labels: dict[str, Any] = {"entity": entity, "group": group, "tags": tags}
        self._run: Any = None

    def start(self, config: Config, step: int) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # Or even an offline run would call home.
        os.environ.setdefault("WANDB_SILENT", "true")
        import wandb  # Only the first process needs it.

        try:
            own = wandb.setup().settings
            mode: Any = self._mode or own.mode
            keyless = mode == "online" and not wandb.login(prompt=False, verify=False)
            self._run = wandb.init(
                id=self._identity(),
                resume="allow",
                reinit="create_new",
                mode="offline" if keyless else mode,
                dir=self.folder.path,
                project=self._project or own.project or DEFAULT_PROJECT,
                name=self._name or own.run_name or self.folder.path.resolve().name,
                config=config | {"run_dir": str(self.folder.path)},
                allow_val_change=True,
                settings=wandb.Settings(console="off"),
                **self._labels,
            )
        except wandb.Error as error:
            raise UserError(f"wandb cannot start: {error} logger.mode=offline logs without it.") from error
        self._run.define_metric(STEP, hidden=True)
        self._run.define_metric("*", step_metric=STEP)
        if self._run.offline:
            files = shlex.quote(str(self.folder.path / "wandb")) + "/offline-run-*"
            log.info("wandb %slogs offline. To upload: wandb sync %s", "has no API key, so it " * keyless, files)
        elif not self._run.disabled:
            log.info("The wandb run is at %s", self._run.url)

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        if self._run is not None:
            self._run.log({**metrics, STEP: step})

    def log_table(self, table: Table, step: int) -> None:
        if self._run is not None:
            import wandb

            columns: list[Any] = [STEP, *table.header]
            rows = [[step, *row] for row in table.rows]
            self.log_metrics({name_of(table): wandb.Table(columns, rows, allow_mixed_types=True)}, step)

    def finish(self, status: Status, figures: Figures) -> None:
        run, self._run = self._run, None
        if run is not None:
            run.summary.update(dict(figures))
            run.finish(exit_code=int(status != "success"))

    def _identity(self) -> str:
        """The folder keeps the run's id, so that a resume goes on in the same run."""
        path = self.folder.path / _IDENTITY
        if not path.is_file():
            self.folder.write_json(_IDENTITY, {"format_version": FORMAT_VERSION, "id": uuid4().hex[:12]})
        return json.loads(path.read_bytes())["id"]
