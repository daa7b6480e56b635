import pytest
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

import lmrl
from lmrl.models.usage import task_settings
from tiny import plain_generate

pytestmark = pytest.mark.hub

PROMPTS = ["Hello", "The old lighthouse keeper climbed the stairs one last time, and"]
ARTICLES = [
    "The town council voted on Monday to reopen the old library, which closed after a flood three years ago. "
    "Repairs will cost two million dollars and should be finished by next spring, the mayor said.",
    "A farmer found a Roman coin in his field last week. The museum plans to show it in June.",
]


@pytest.mark.parametrize("name", ["openai-community/gpt2", "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M"])
def test_causal_models_write_what_transformers_does(name):
    lm, plain = lmrl.load(name, device="cpu"), AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    for num_beams in (1, 3):
        options = {"num_beams": num_beams, "max_new_tokens": 20}
        expected = [plain_generate(plain, lm.encode(prompt), **options)[0] for prompt in PROMPTS]
        assert [completion.token_ids for completion in lm.generate(PROMPTS, temperature=0, **options)] == expected


@pytest.mark.parametrize("name", ["google-t5/t5-small", "facebook/bart-large-cnn"])
def test_summarizers_write_what_transformers_does(name):
    lm, plain = lmrl.load(name, device="cpu"), AutoModelForSeq2SeqLM.from_pretrained(name, dtype="float32")
    prefix, options = task_settings(plain.config, "summarization", None, None)
    assert options["num_beams"] == 4
    options |= {"min_new_tokens": 10, "max_new_tokens": 25}
    prompts = [prefix + article for article in ARTICLES]
    expected = [plain_generate(plain, lm.encode(prompt), **options)[0] for prompt in prompts]
    assert [completion.token_ids for completion in lm.generate(prompts, **options)] == expected
