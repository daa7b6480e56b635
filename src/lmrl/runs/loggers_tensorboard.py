"""`logger=tensorboard`: the curves as scalars, and the tables and the config as text."""

import html
from collections.abc import Iterable, Mapping, Sequence

import yaml
from torch.utils.tensorboard import SummaryWriter

from lmrl.metrics.report import Figures, Table
from lmrl.runs.config import Config
from lmrl.runs.folder import RunFolder
from lmrl.runs.loggers import RunLogger, Status, name_of

FLUSH_SECONDS = 10


class TensorBoard(RunLogger):
    def __init__(self, folder: RunFolder) -> None:
        super().__init__(folder)
        self._writer: SummaryWriter | None = None
        self._step = 0

    def start(self, config: Config, step: int) -> None:
        place, stale = str(self.folder.path / "tensorboard"), step + 1 if step else 0
        self._writer = SummaryWriter(place, purge_step=stale, flush_secs=FLUSH_SECONDS)
        text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        self._writer.add_text("config", f"<pre>{_escaped(text)}</pre>", step)

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if self._writer:
            self._step = step or 0
            for name, value in metrics.items():
                self._writer.add_scalar(name, value, step)

    def log_table(self, table: Table, step: int) -> None:
        if self._writer:
            self._writer.add_text(name_of(table), _as_html(table.header, table.rows), step)

    def finish(self, status: Status, figures: Figures) -> None:
        writer, self._writer = self._writer, None
        if writer:
            if figures:
                writer.add_text("metrics", _as_html(["figure", "value"], figures.items()), self._step)
            writer.close()


def _as_html(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """TensorBoard reads text as Markdown, but leaves a block of HTML alone."""

    def line(tag: str, cells: Sequence[object]) -> str:
        texts = (f"{cell:.6g}" if isinstance(cell, float) else _escaped(str(cell)) for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>"

    return f"<table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"


def _escaped(text: str) -> str:
    return html.escape(text).replace("\n", "<br>")
