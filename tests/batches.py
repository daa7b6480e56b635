"""Batches for an objective, with no DataModule behind them."""

from lmrl.data.collate import Batch, Totals


def batch_of(prompt_ids, completion_ids=None):
    """A batch that is a whole optimizer step."""
    completion_ids = completion_ids or [[] for _ in prompt_ids]
    texts = [str(ids) for ids in prompt_ids]
    totals = Totals(len(prompt_ids), sum(map(len, prompt_ids)), sum(map(len, completion_ids)))
    return Batch(list(range(len(prompt_ids))), texts, texts, prompt_ids, completion_ids, {}, totals)
