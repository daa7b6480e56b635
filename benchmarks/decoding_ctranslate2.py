"""CTranslate2's side of the decoding rows, in fp32, with the faster of its matrix libraries."""

import json
import os
from dataclasses import replace
from pathlib import Path

import ctranslate2
from transformers import AutoConfig, AutoTokenizer

from benchmarks import inputs
from benchmarks.decoding import Library, Writer
from benchmarks.harness import Bench, prepared, repeated
from benchmarks.inputs import Call


def _converted(bench: Bench, name: str) -> str:
    return prepared(bench, f"ctranslate2-{Path(name).name}", "benchmarks.prepare:ctranslate2_model", name)


def _writer(bench: Bench, name: str) -> Writer:
    converted = _converted(bench, name)
    choice = f"{Path(converted).name}-backend-{bench.threads}.json"
    backend = prepared(bench, choice, "benchmarks.prepare:ctranslate2_backend", name, converted)
    return _load(bench, name, converted, json.loads(Path(backend).read_text()))


def _load(bench: Bench, name: str, converted: str, backend: dict[str, str]) -> Writer:
    os.environ.update(backend)
    seq2seq = AutoConfig.from_pretrained(name).is_encoder_decoder
    kind = ctranslate2.Translator if seq2seq else ctranslate2.Generator
    model = kind(converted, compute_type="float32", intra_threads=bench.threads)
    tokenizer = AutoTokenizer.from_pretrained(name)

    def write(call: Call) -> list[list[int]]:
        ctranslate2.set_random_seed(call.seed)
        encoded = tokenizer(call.prompts, truncation=True, max_length=inputs.SOURCE_TOKENS)["input_ids"]
        prompts = [tokenizer.convert_ids_to_tokens(ids) for ids in encoded]
        most, least = call.new_tokens, call.new_tokens if call.exact_length else 0
        options: dict[str, float] = {"beam_size": call.beams, "return_end_token": True}
        if call.temperature:
            options |= {"sampling_temperature": call.temperature, "sampling_topp": call.top_p, "sampling_topk": 0}
        if seq2seq:
            results = model.translate_batch(prompts, max_decoding_length=most, min_decoding_length=least, **options)
            return [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]
        results = model.generate_batch(
            prompts, max_length=most, min_length=least, include_prompt_in_result=False, **options
        )
        return [result.sequences_ids[0] for result in results]

    return write


library = Library(_writer)


def probe(bench: Bench, name: str, converted: str, backend: dict[str, str]) -> float:
    """Seconds for a few greedy tokens at batch 1 and at batch 8. A process can try only one backend."""
    write = _load(bench, name, converted, backend)
    one = Call(["The quick brown fox jumps over"], 0, bench.size(16, 2), exact_length=True)
    calls = [one, replace(one, prompts=8 * one.prompts)]
    return sum(min(repeated(write, [call] * 3).seconds) for call in calls)
