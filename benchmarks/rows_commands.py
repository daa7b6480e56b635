"""The rows of whole commands, each on a small and on a large input."""

import shlex
from typing import NamedTuple

from benchmarks import inputs
from benchmarks.row import Line, Row


class Command(NamedTuple):
    title: str
    line: str
    """What follows `python`. `{name}` is one of the inputs of `command_inputs.py`."""

    @property
    def words(self) -> list[str]:
        return shlex.split(self.line)


def _score(title: str, metric: str, predictions: str, references: str) -> Command:
    files = f"predictions={{data}}/{predictions} references={{data}}/{references}"
    return Command(f"`score`: {title}", f"-m lmrl score metric={metric} {files}")


_CAPTIONS, _MARKS = "translation/multi30k_en_de", "punctuation/ted_en/test.tsv"
_GENERATE, _PUNCTUATE = "-m lmrl generate model.name={gpt2} seed=0", "-m lmrl punctuate model.name={punctuator}"
_EVALUATE = "-m lmrl evaluate experiment=summarize_t5 model.name={t5} data.path={data}/summarization/scitldr"
_TRAIN = "-m lmrl train data.n_val=8 data.n_test=8"
_CE = "experiment=ce_gpt2 decoding.max_new_tokens=8"

COMMANDS = [
    Command("`train --help`", "-m lmrl train --help"),
    _score("ROUGE, 100 summaries", "rouge", inputs.BART_SUMMARIES, inputs.HIGHLIGHTS),
    _score("ROUGE, 1,992 abstracts", "rouge", inputs.ABSTRACTS, inputs.TLDRS),
    _score("BLEU and chrF, 1,000 captions", "bleu", f"{_CAPTIONS}/test.source", f"{_CAPTIONS}/test.target"),
    _score("BLEU and chrF, 29,000 captions", "bleu", f"{_CAPTIONS}/train.source", f"{_CAPTIONS}/train.target"),
    _score("815 plans", "plan", inputs.ALFRED_UNSEEN, inputs.ALFRED_UNSEEN),
    _score("21,004 plans", "plan", inputs.ALFRED, inputs.ALFRED),
    _score("punctuation, 12,626 words", "punctuation", _MARKS, _MARKS),
    _score("punctuation, 2.1 million words", "punctuation", inputs.TALKS, inputs.TALKS),
    Command("`prepare`: a tokenizer, 21,004 plans", "-m lmrl prepare source=tokenizer input={data}/alfred output=t"),
    Command("`lmrl.load`: GPT-2", "-c 'import lmrl, sys; lmrl.load(sys.argv[1])' {gpt2}"),
    Command("`generate`: GPT-2, one token", f"{_GENERATE} prompt=Hello decoding.max_new_tokens=1"),
    Command(
        "`generate`: GPT-2, 500 prompts × 32 tokens", f"{_GENERATE} input={{words_500}} decoding.max_new_tokens=32"
    ),
    Command("`punctuate`: DistilBERT, one line", f"{_PUNCTUATE} input={{words_1}}"),
    Command("`punctuate`: DistilBERT, 10,000 lines", f"{_PUNCTUATE} input={{words_10000}}"),
    Command("`evaluate`: T5-small, 4 beams, 8 abstracts", f"{_EVALUATE} data.n_test=8"),
    Command("`evaluate`: T5-small, 4 beams, 200 abstracts", f"{_EVALUATE} data.n_test=200"),
    Command(
        "`train`: GPT-2, one step, saved and tested",
        f"{_TRAIN} {_CE} model.name={{gpt2}} trainer.max_steps=1",
    ),
]

_TASKS = {
    "A language model": _CE + " model.name={tiny_gpt2} data.path={pairs_ROWS}",
    "A FUDGE predictor": "experiment=fudge_predictor model.name={tiny_gpt2} data.path={labelled_ROWS}",
    "Punctuation": "experiment=punctuate_distilbert model.name={tiny_punctuator} data.path={lines_ROWS}",
}
_FEW, _MANY = 100_000, 1_000_000
SCALING = [
    Command(f"{task}, {rows:,} rows", f"{_TRAIN} trainer.max_steps=5 {words.replace('ROWS', str(rows))}")
    for task, words in _TASKS.items()
    for rows in (_FEW, _MANY)
]

ROWS = {
    "commands": Row(
        (inputs.BART_SUMMARIES, inputs.ABSTRACTS, inputs.ALFRED, f"{_CAPTIONS}/train.source", inputs.TALKS),
        {"lmrl": "benchmarks.commands:every_command"},
        [Line(command.title, case=command.title) for command in COMMANDS],
    ),
    "data_scaling": Row(
        (inputs.TALKS,),
        {"lmrl": "benchmarks.commands:scaling"},
        [
            Line(many.title, "lmrl", at_most=10, case=many.title, peer_case=few.title, peer_label=f"{_FEW:,} rows")
            for few, many in zip(SCALING[::2], SCALING[1::2], strict=True)
        ],
    ),
}
