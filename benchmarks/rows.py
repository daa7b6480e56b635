"""The rows of the table."""

from benchmarks import inputs, rows_commands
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
_STEERED = "GPT-2, 8 × 32 tokens, k = 200"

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
    "teacher_forced": Row(
        (inputs.ALFRED,),
        {"lmrl": "benchmarks.teacher_forced:one_pass", "transformers": "benchmarks.teacher_forced:token_by_token"},
        [
            Line(
                "Teacher-forced REINFORCE, GPT-2, the gradient of one plan of 68 tokens",
                "transformers",
                50,
                same="gradient norms",
                peer_label="a pass for each token",
            )
        ],
    ),
    "fudge": Row(
        (inputs.OPENINGS,),
        {"lmrl": "benchmarks.fudge:cached", "transformers": "benchmarks.fudge:reading_again"},
        [Line(f"FUDGE, 3-layer LSTM, {_STEERED}", "transformers", 15, same="outputs", peer_label="prefix read again")],
    ),
    "fudge_default": Row(
        (inputs.OPENINGS,),
        {"lmrl": "benchmarks.fudge:steered_sampling", "transformers": "benchmarks.fudge:plain_sampling"},
        [Line(f"FUDGE, default predictor, {_STEERED}", "transformers", 1, peer_label="transformers, unsteered")],
    ),
    "punctuation": Row(
        (inputs.TALKS,),
        {"lmrl": "benchmarks.punctuation:lines", "transformers": "benchmarks.punctuation_pipeline:lines"},
        [Line("Punctuating 100 lines of 3 to 400 words, DistilBERT", "transformers", 2, unit="words/s", same="labels")],
    ),
    "punctuation_scaling": Row(
        (inputs.TALKS,),
        {"lmrl short": "benchmarks.punctuation:short_lines", "lmrl": "benchmarks.punctuation:long_line"},
        [
            Line(
                "Punctuating one line of 1,000,000 words, a tiny model",
                "lmrl short",
                at_most=1.1,
                peer_label="10 calls of 100,000",
            )
        ],
    ),
    "rouge": Row(
        (inputs.ABSTRACTS, inputs.TLDRS, inputs.BART_SUMMARIES, inputs.HIGHLIGHTS),
        {"lmrl": "benchmarks.scoring:rouge_lmrl", "rouge-score": "benchmarks.scoring:rouge_score"},
        [
            Line("ROUGE-1, 2 and L with stemming, cold cache", "rouge-score", 5, unit="pairs/s", same="values"),
            Line(
                "ROUGE-Lsum, news summaries, cold cache", "rouge-score", 2, unit="pairs/s", same="values", case="Lsum"
            ),
        ],
    ),
    **rows_commands.ROWS,
}

AT_SCALE = ("reinforce_open", "ce", "sampling")
"""The rows that mean something with random weights."""
