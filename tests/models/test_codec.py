import string

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import LlamaTokenizer, MBart50Tokenizer, MBartTokenizer, NllbTokenizer
from transformers.models.mbart50.tokenization_mbart50 import FAIRSEQ_LANGUAGE_CODES

import lmrl
from lmrl.errors import UserError
from lmrl.models.codec import CausalCodec, Seq2SeqCodec
from lmrl.models.loading import ModelSpec, make_policy, set_languages
from lmrl.models.trained_tokenizer import train_tokenizer
from tiny import EOS, plain_generate, tiny_model, tiny_tokenizer, written

MODEL = tiny_model("gpt2", n_positions=16)


def sentencepiece_tokenizer():
    """Llama's kind: a start token, a space before the text, and bytes for the rest."""
    pieces = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", "b", "▁a", "▁ab"]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    return LlamaTokenizer(vocab=vocabulary, merges=[("▁", "a"), ("▁a", "b")], add_bos_token=True)


CODECS = {
    "bytes": CausalCodec(tiny_tokenizer(), MODEL),
    "merges": CausalCodec(train_tokenizer(["ab ab\n\nab\nba"] * 9), MODEL),
    "sentencepiece": CausalCodec(sentencepiece_tokenizer(), MODEL),
}


@pytest.mark.parametrize("kind", CODECS)
@given(text=st.text("ab \n.é語", max_size=8))
def test_a_completion_decodes_to_its_own_text(kind, text):
    codec = CODECS[kind]
    (ids,) = codec.encode_completions([text])
    assert ids[-1] == codec.tokenizer.eos_token_id
    assert codec.decode(ids) == text


@pytest.mark.parametrize("completion", [" ab", "b", "\nab"])
def test_sentencepiece_neither_adds_nor_loses_the_leading_space(completion):
    codec = CODECS["sentencepiece"]
    ids = codec.encode_prompts(["a"])[0] + codec.encode_completions([completion])[0]
    assert codec.tokenizer.decode(ids, skip_special_tokens=True) == "a" + completion


def test_prompt_and_completion_never_merge_into_one_token():
    codec = CODECS["merges"]
    assert len(codec.encode_prompts(["ab"])[0]) == 1
    assert codec.pieces(codec.encode_prompts(["a"])[0] + codec.encode_completions(["b"])[0]) == ["a", "b", "<EOS>"]


def test_the_end_token_is_trained_where_it_is_the_pad_token():
    tokenizer = tiny_tokenizer()
    tokenizer.pad_token = tokenizer.eos_token
    policy = make_policy(tiny_model("llama", pad_token_id=EOS), tokenizer)
    prompts, completions = policy.codec.encode_prompts(["a", "bc"]), policy.codec.encode_completions(["x", "yzw"])
    optimizer = torch.optim.Adam(policy.parameters(), lr=0.02)
    for _ in range(20):
        optimizer.zero_grad()
        policy.read(prompts, completions).score().logprobs.mean().neg().backward()
        optimizer.step()
    assert written(policy, prompts, temperature=0) == [[completion] for completion in completions]


def test_a_causal_prompt_is_cut_at_its_start_and_keeps_its_start_token():
    assert CODECS["bytes"].fit_prompt([5, 6, 7, 8], 3) == [6, 7, 8]
    assert CODECS["sentencepiece"].fit_prompt([1, 6, 7, 8], 3) == [1, 7, 8]
    assert CODECS["sentencepiece"].fit_prompt([1, 6, 7, 8], 1) == [8]


def test_a_source_is_cut_at_its_end_and_keeps_its_end_token():
    codec = Seq2SeqCodec(tiny_tokenizer(seq2seq=True), tiny_model("t5"))
    assert codec.fit_prompt([5, 6, 7, 8, EOS], 3) == [5, 6, EOS]


def test_a_prompt_is_never_cut_unasked():
    assert CODECS["bytes"].fit_prompt([5] * 15, None) == [5] * 15
    with pytest.raises(UserError, match=r"16 tokens.*max_prompt_tokens"):
        CODECS["bytes"].fit_prompt([5] * 16, None)


def test_a_special_token_with_no_embedding_matters_only_where_it_is_used():
    tokenizer = tiny_tokenizer(seq2seq=True)
    tokenizer.add_special_tokens({"mask_token": tokenizer.convert_ids_to_tokens(257)})
    codec = make_policy(tiny_model("bart", vocab_size=257), tokenizer).codec
    assert codec.fit_prompt([256, EOS], None) == [256, EOS]
    with pytest.raises(UserError, match="no embedding"):
        codec.fit_prompt([257, EOS], None)


def test_the_fingerprint_follows_the_tokenizer():
    assert len({codec.fingerprint for codec in CODECS.values()}) == len(CODECS)
    assert CausalCodec(tiny_tokenizer(), MODEL).fingerprint == CODECS["bytes"].fingerprint


def save_mbart(kind, folder):
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", *string.ascii_lowercase, *FAIRSEQ_LANGUAGE_CODES, "<mask>"]
    kind(vocab=[(piece, -1.0) for piece in pieces]).save_pretrained(folder)
    tokens = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}
    tiny_model("mbart", vocab_size=len(pieces), **tokens).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(
    ("kind", "source", "cut", "lead", "target"),
    [
        (MBartTokenizer, "▁ a b </s> de_DE", "▁ a </s> de_DE", "ro_RO", "▁ c </s>"),
        (MBart50Tokenizer, "de_DE ▁ a b </s>", "de_DE ▁ a </s>", "</s>", "ro_RO ▁ c </s>"),
    ],
)
def test_language_tokens_stand_where_the_model_expects_them(tmp_path, kind, source, cut, lead, target):
    policy = ModelSpec(save_mbart(kind, tmp_path / "base")).load("de", "ro")
    policy.model.save_pretrained(tmp_path / "saved")
    policy.codec.tokenizer.save_pretrained(tmp_path / "saved")
    reloaded = lmrl.load(tmp_path / "saved", device="cpu")
    for codec in (policy.codec, reloaded.policy.codec):
        (prompt,), (completion,) = codec.encode_prompts(["ab"]), codec.encode_completions(["c"])
        sequences = prompt, codec.fit_prompt(prompt, 4), codec.lead(prompt), completion
        spelt = [" ".join(codec.tokenizer.convert_ids_to_tokens(ids)) for ids in sequences]
        assert spelt == [source, cut, lead, target]
        assert codec.decode(completion) == "c"
        assert codec.forced_first == (completion[0] if kind is MBart50Tokenizer else None)
    expected = plain_generate(lmrl.load_model(tmp_path / "saved"), prompt, max_new_tokens=5)
    assert [completion.token_ids for completion in reloaded.generate("ab", max_new_tokens=5)] == expected


@pytest.mark.parametrize("kind", [MBartTokenizer, MBart50Tokenizer])
def test_a_multilingual_model_needs_a_target_language_that_it_knows(tmp_path, kind):
    folder = save_mbart(kind, tmp_path)
    with pytest.raises(UserError, match="target_lang"):
        lmrl.load(folder)
    with pytest.raises(UserError, match="no language 'xx'"):
        lmrl.load(folder, source_lang="en", target_lang="xx")


def test_nllb_is_told_its_languages():
    tokenizer = NllbTokenizer()
    set_languages(tokenizer, "deu", "ron_Latn")
    codec = Seq2SeqCodec(tokenizer, tiny_model("bart"))
    firsts = [codec.encode_prompts([""])[0][0], codec.forced_first]
    assert tokenizer.convert_ids_to_tokens(firsts) == ["deu_Latn", "ron_Latn"]
