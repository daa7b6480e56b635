"""A byte-level BPE tokenizer trained on a task's own text, and a pretrained model's move to it.

A step of a plan shrinks to two or three tokens, and the head from GPT-2's 50,257 rows to a few thousand.
"""

from collections.abc import Iterable

import torch
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase, PreTrainedTokenizerFast

from lmrl.errors import require

BOS, EOS, SEP = "<BOS>", "<EOS>", "<SEP>"
WORD = r"[^\p{L}\p{M}]*[\p{L}\p{M}]+|[^\p{L}\p{M}]+"
"""No token spans two words. Digits and marks join the word after them: `0.GotoLocation`, `<fridge`."""
EMBEDDING_LR_SCALE = 20
"""New embeddings have much further to go than pretrained weights, so they learn this many times faster."""


def train_tokenizer(texts: Iterable[str], vocab_size: int = 4096, min_frequency: int = 5) -> PreTrainedTokenizerFast:
    """Any text encodes without loss, since every byte is a token."""
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    require(vocab_size > len(alphabet) + 3, "tokenizer.vocab_size must be above 259: the bytes and special tokens.")
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(WORD), "isolated"), pre_tokenizers.ByteLevel(False, use_regex=False)]
    )
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        min_frequency=min_frequency,
        special_tokens=[BOS, EOS, SEP],
        initial_alphabet=alphabet,
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token=BOS,
        eos_token=EOS,
        sep_token=SEP,
        pad_token=EOS,
        model_input_names=["input_ids", "attention_mask"],
    )


@torch.no_grad()
def adopt_tokenizer(model: PreTrainedModel, old: PreTrainedTokenizerBase, new: PreTrainedTokenizerBase) -> None:
    """Give the model the new vocabulary. Each embedding starts as the mean of the old pieces that spell its token."""
    spellings = [_spelling(token, old, new) for token in range(len(new))]

    def carried_over(table: Tensor) -> Tensor:
        return torch.stack([table[pieces].mean(0) for pieces in spellings])

    def tables() -> list[Tensor]:
        return [*model.get_input_embeddings().parameters(), *model.get_output_embeddings().parameters()]

    values = [carried_over(table) for table in tables()]
    model.resize_token_embeddings(len(new), mean_resizing=False)
    for table, value in zip(tables(), values, strict=True):
        table.copy_(value)
    for config in (model.config, model.generation_config):
        config.bos_token_id, config.eos_token_id = new.bos_token_id, new.eos_token_id
        config.pad_token_id = None
    model.get_input_embeddings().padding_idx = None


def _spelling(token: int, old: PreTrainedTokenizerBase, new: PreTrainedTokenizerBase) -> list[int]:
    if token == new.eos_token_id and old.eos_token_id is not None:
        return [old.eos_token_id]
    text, piece = new.decode([token]), new.convert_ids_to_tokens(token)
    if "\ufffd" in text:  # Part of a character. A byte-level vocabulary spells it with the same symbols.
        symbols = [index for index in old.convert_tokens_to_ids(list(piece)) if index is not None]
        return symbols or [old.eos_token_id]
    return old.encode(text, add_special_tokens=False) or [old.eos_token_id]
