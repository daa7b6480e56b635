import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM

from lmrl.models.trained_tokenizer import adopt_tokenizer, train_tokenizer
from tiny import EOS, tiny_model, tiny_tokenizer

OLD, NEW = tiny_tokenizer(), train_tokenizer(["0.Goto<fridge> café"] * 9)


def tables(model):
    return [*model.get_input_embeddings().parameters(), *model.get_output_embeddings().parameters()]


@given(st.text())
def test_any_text_encodes_without_loss(text):
    assert NEW.decode(NEW.encode(text)) == text


@pytest.mark.parametrize(("family", "tied"), [("gpt2", True), ("llama", False), ("phi", False)])
def test_each_row_starts_from_the_pieces_that_spell_it_and_is_saved(family, tied, tmp_path):
    before, model = (tiny_model(family, tie_word_embeddings=tied) for _ in range(2))
    adopt_tokenizer(model, OLD, NEW)
    model.save_pretrained(tmp_path)
    model = AutoModelForCausalLM.from_pretrained(tmp_path)
    assert (model.get_input_embeddings().weight is model.get_output_embeddings().weight) == tied
    assert model.generation_config.eos_token_id == NEW.eos_token_id
    for old, new in zip(tables(before), tables(model), strict=True):
        assert len(new) == len(NEW)
        torch.testing.assert_close(new[NEW.eos_token_id], old[EOS])
        for word in ("0.Goto", "<fridge", "> café"):
            (token,) = NEW.encode(word)
            torch.testing.assert_close(new[token], old[OLD.encode(word)].mean(0))
        half = "Ã"  # The first byte of é.
        torch.testing.assert_close(new[NEW.convert_tokens_to_ids(half)], old[OLD.convert_tokens_to_ids(half)])
