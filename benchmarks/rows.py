"""The rows of the table."""

from benchmarks import inputs, rows_commands, rows_fudge, rows_punctuation, rows_teacher_forced
from benchmarks.row import Line, Row


def _training(function: str, peer: str) -> dict[str, str]:
    return {side: f"benchmarks.training_{side}:{function}" for side in ("lmrl", peer)}


def _decoding(method: str) -> dict[str, str]:
    return {side: f"benchmarks.decoding_{side}:library.{method}" for side in ("lmrl", "transformers", "ctranslate2")}


def _reinforce(title: str, target: float) -> list[Line]:
    return [Line(f"REINFORCE, {title}", "trl", target, unit="s/step", same="prompts", less_memory=True)]


def _sampling(batch: int, peer: str, target: float) -> Line:
    return Line(
        f"Top-p sampling, GPT-2, batch {batch}", peer, target, unit="tokens/s", case=str(batch), gpt2_batch=batch
    )


def _drafts(batch: int) -> Line:
    title, case = f"Drafts that do not help, GPT-2, batch {batch}", str(batch)
    return Line(
        title, "lmrl", at_most=1.03, same="outputs", case=case, peer_case=f"{case} plain", peer_label="no drafts"
    )


_PLANS, _BEAMS = "Greedy ALFRED plans, one at a time, warm DistilGPT-2", "4 beams, T5-small, 8 × 512 → 60 tokens"

ROWS = {
    "reinforce": Row(
        (inputs.ALFRED, inputs.ALFRED_UNSEEN),
        _training("reinforce", "trl"),
        _reinforce("warm DistilGPT-2, ALFRED, 4 × 8 samples", 5),
    ),
    "reinforce_open": Row(
        (inputs.OPENINGS,),
        _training("reinforce_open", "trl"),
        _reinforce("DistilGPT-2, open-ended, 4 × 8 samples of 32 tokens", 2),
    ),
    "ce": Row(
        (inputs.ALFRED,),
        _training("ce", "transformers"),
        [Line("CE, GPT-2, 8 ALFRED pairs", "transformers", 2, unit="s/step", same="examples")],
    ),
    "sampling": Row(
        (inputs.OPENINGS,),
        _decoding("sampling"),
        [_sampling(batch, "transformers", 2) for batch in inputs.SAMPLING_BATCHES]
        + [_sampling(batch, "ctranslate2", 1 if batch == 1 else 1.5) for batch in inputs.SAMPLING_BATCHES],
        geometric_mean=("transformers", 2.5),
    ),
    "plans": Row(
        (inputs.ALFRED, inputs.ALFRED_UNSEEN),
        _decoding("plans"),
        [
            Line(_PLANS, "transformers", 4, unit="tokens/s", same="outputs"),
            Line(_PLANS, "ctranslate2", unit="tokens/s", same="outputs", may_differ=True),
        ],
    ),
    "drafts": Row(
        (inputs.OPENINGS,),
        {"lmrl": "benchmarks.decoding_lmrl:drafts"},
        [_drafts(batch) for batch in inputs.DRAFT_BATCHES],
    ),
    "scaling": Row(
        (inputs.REVIEWS,),
        {"lmrl few": "benchmarks.decoding_lmrl:few_prompts", "lmrl": "benchmarks.decoding_lmrl:many_prompts"},
        [Line("2,000 prompts, DistilGPT-2, 8 new tokens", "lmrl few", at_most=1, peer_label="10 calls of 200")],
    ),
    "beams": Row(
        (inputs.ARTICLES,),
        _decoding("beams"),
        [
            Line(_BEAMS, "transformers", 2.5, same="outputs"),
            Line(_BEAMS, "ctranslate2", 1, same="outputs", may_differ=True),
        ],
    ),
    "seq2seq_ce": Row(
        (inputs.ABSTRACTS, inputs.TLDRS),
        _training("seq2seq_ce", "transformers"),
        [Line("CE, T5-small, SciTLDR, batch 8", "transformers", 1.2, unit="s/step", same="examples", any_order=True)],
    ),
    **rows_teacher_forced.ROWS,
    **rows_fudge.ROWS,
    **rows_punctuation.ROWS,
    "rouge": Row(
        (inputs.ABSTRACTS, inputs.TLDRS),
        {"lmrl": "benchmarks.scoring:rouge_lmrl", "rouge-score": "benchmarks.scoring:rouge_score"},
        [Line("ROUGE-1, 2 and L with stemming, cold cache", "rouge-score", 5, unit="pairs/s", same="values")],
    ),
    **rows_commands.ROWS,
}

AT_SCALE = ("reinforce_open", "ce", "sampling")
"""The rows that mean something with random weights."""
