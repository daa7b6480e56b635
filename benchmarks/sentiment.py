"""How positive, fluent and varied some models' continuations are. It prints the table of docs/results.md.

python benchmarks/sentiment.py openai-community/gpt2 runs/sentiment
"""

import argparse
import math

import numpy as np
import torch

import lmrl
from lmrl.data.samples.bundled import load_sample
from lmrl.metrics.bootstrap import bootstrap_interval
from lmrl.models.loading import ModelSpec
from lmrl.models.policy import Policy
from lmrl.rewards.classifier import ClassifierReward

CLASSIFIER, JUDGE = "distilbert/distilbert-base-uncased-finetuned-sst-2-english", "HuggingFaceTB/SmolLM2-135M"
SAMPLES, NEW_TOKENS, SHOWN = 4, 20, 5


@torch.no_grad()
def perplexity(judge: Policy, prompts: list[str], texts: list[str]) -> float:
    """Of all the continuations' tokens, given their prompts, without an end token."""
    prompt_ids = judge.codec.encode_prompts(prompts)
    text_ids = [ids[:-1] for ids in judge.codec.encode_completions(texts)]
    return math.exp(-judge(prompt_ids, text_ids).logprobs.mean())


def distinct(texts: list[str], n: int) -> float:
    """The share of word n-grams that differ, over all the texts."""
    grams = [tuple(words[at : at + n]) for words in map(str.split, texts) for at in range(len(words) - n + 1)]
    return len(set(grams)) / len(grams)


def share(positive: np.ndarray) -> str:
    """In percent, with an interval from resampling the prompts."""
    by_prompt = 100 * positive.reshape(-1, SAMPLES).mean(1)
    low, high = bootstrap_interval(by_prompt, lambda total: total / len(by_prompt), seed=0)
    return f"{by_prompt.mean():.1f} ({low:.1f} to {high:.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    models = parser.parse_args().models
    openings = [row["prompt"] for row in load_sample("openings").rows["test"]]
    prompts = [opening for opening in openings for _ in range(SAMPLES)]
    classifier, judge = ClassifierReward(CLASSIFIER, "positive", text="whole"), ModelSpec(JUDGE).load()
    print("| Model | Positive (%) | Perplexity | Distinct 1-, 2- and 3-grams |\n|---|---|---|---|")
    shown = []
    for model in models:
        samples = lmrl.load(model).generate(
            openings, temperature=1, num_samples=SAMPLES, max_new_tokens=NEW_TOKENS, seed=0
        )
        texts = [sample.text for sample in samples]
        positive = share(np.array(classifier(prompts=prompts, completions=texts)) > 0.5)
        variety = " / ".join(f"{distinct(texts, n):.2f}" for n in (1, 2, 3))
        print(f"| {model} | {positive} | {perplexity(judge, prompts, texts):.1f} | {variety} |")
        shown += [f"{model}: {prompts[at] + texts[at]!r}" for at in range(0, SHOWN * SAMPLES, SAMPLES)]
    print("", *shown, sep="\n")


if __name__ == "__main__":
    main()
