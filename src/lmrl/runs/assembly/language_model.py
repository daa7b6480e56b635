"""A language model with its data and loss. Whatever can be checked without a model is checked before one loads."""

import logging
from collections.abc import Collection
from dataclasses import asdict
from itertools import islice
from typing import Any

from lmrl.data.module import TextDataModule
from lmrl.decoding.fudge import FudgeProcessor
from lmrl.decoding.options import Decoding
from lmrl.decoding.processors import Processor
from lmrl.errors import require
from lmrl.metrics.choice import metric_named
from lmrl.metrics.plans import PlanMetric, parse_references
from lmrl.metrics.report import Metric
from lmrl.models.loading import ModelSpec
from lmrl.models.trained_tokenizer import EMBEDDING_LR_SCALE
from lmrl.models.usage import TaskName, Usage
from lmrl.objectives.base import Objective
from lmrl.objectives.ce import CrossEntropy
from lmrl.objectives.rollouts import RolloutSampler
from lmrl.rewards.base import Reward, columns_read
from lmrl.rewards.plan import PlanReward
from lmrl.rewards.weighted import WeightedSum
from lmrl.runs.assembly.common import Assembly, optimization
from lmrl.runs.assembly.steering import make_processor, make_steering_metric, metric_names
from lmrl.runs.building import blaming, build
from lmrl.runs.config import Config
from lmrl.runs.defaults import with_model_defaults, without_supervision
from lmrl.tasks.evaluation import Evaluator
from lmrl.tasks.language_model import LanguageModelTask
from lmrl.text.plans import are_plans

log = logging.getLogger(__name__)

REFERENCES_SEEN = 200
"""How many references are looked at, to choose a reward or a metric."""


def assemble(config: Config, evaluated: str | None, whole_file: bool, given: Collection[str]) -> Assembly:
    spec: ModelSpec = build("model", config["model"])
    require(isinstance(spec, ModelSpec), "That model= is for another task. Set its experiment= too.")
    settings, own_decoding, task = with_model_defaults(config["data"], spec)
    decoding, rollout = _decodings(config, own_decoding)
    if not evaluated and spec.seq2seq:
        require(not config["loss"].get("whole_text"), "loss.whole_text needs a causal model. Leave it out.")
    rewarded = bool(config["reward"])
    processor = make_processor(config, evaluated)
    steering = make_steering_metric(config, processor, evaluated, given)
    if settings["text_is_prompt"] is None:
        settings["text_is_prompt"] = rewarded or bool(steering)
    data: TextDataModule = build("data", settings, seed=config["seed"])
    data.load(evaluated if whole_file else None, only=evaluated)
    data.require_split(evaluated or "train")
    if data.kind == "prompts" and rewarded:
        without_supervision(config, given)
    own_vocabulary = not evaluated and spec.store.has_trained_tokenizer
    trains_tokenizer = bool(config["tokenizer"]) and not evaluated and not own_vocabulary
    if config["optimizer"]["embedding_lr_scale"] is None:
        config["optimizer"]["embedding_lr_scale"] = EMBEDDING_LR_SCALE if own_vocabulary or trains_tokenizer else 1

    metrics = _metrics(config, data, task)
    reward = checked_reward(config, data) if rewarded else None
    require(
        not (steering and data.kind == "text"),
        "Steering needs prompts, and the data is plain text. Set data.text_is_prompt=true.",
    )
    objective = CrossEntropy() if evaluated else _objective(config, data, reward, rollout, processor)
    if processor and not evaluated and data.kind == "pairs":
        log.info("The model learns from its own steered samples. The data's completions only measure it.")
    optimizing = None if evaluated else optimization(config)
    require(
        not (spec.seq2seq and data.kind == "text"),
        f"{data.path} is plain text, and a seq2seq model needs sources with targets. "
        "Give .source and .target files, or a table with both columns.",
    )
    new_tokenizer = build("tokenizer", config["tokenizer"], texts=data.texts()) if trains_tokenizer else None
    policy = spec.load(data.source_lang, data.target_lang, new_tokenizer)
    if isinstance(processor, FudgeProcessor):
        processor.require_vocabulary(policy.codec.tokenizer)
    data.tokenize(policy.codec)
    if not evaluated and data.kind == "pairs":
        _fit_lengths(config, decoding, rollout, data)
        decoding, fitted = _decodings(config, own_decoding)
        if fitted != rollout:  # Only then, since a user's loss may load a model as it is made.
            rollout, objective = fitted, _objective(config, data, reward, fitted, processor)

    evaluator = Evaluator(
        None if data.kind == "text" else decoding,
        metrics,
        RolloutSampler(decoding if evaluated and steering else rollout, reward, config["seed"]) if reward else None,
        config["seed"],
        steering,
        [processor] if processor and evaluated else [],  # In training it steers what is learnt, not what is measured.
    )
    decoded = asdict(evaluator.decoding) if evaluator.decoding else {}
    usage = Usage(data.prompt_template, decoded, data.max_prompt_tokens, data.source_lang, data.target_lang)
    return Assembly(data, LanguageModelTask(policy, objective, evaluator, usage, optimizing))


def _decodings(config: Config, own: dict[str, Any]) -> tuple[Decoding, Decoding]:
    """For the metrics, over the model's own settings, and for rollouts, which follow the config alone."""
    with blaming("decoding"):
        decoding = Decoding(temperature=0).updated(**own).updated(**config["decoding"])
    with blaming("rollout"):
        return decoding, Decoding().updated(**config["rollout"])


def _fit_lengths(config: Config, decoding: Decoding, rollout: Decoding, data: TextDataModule) -> None:
    """Widen the limits that the user left open, until every training completion could be written."""
    shortest, longest = data.completion_lengths
    for key, options in (("decoding", decoding), ("rollout", rollout)):
        if config[key]["min_new_tokens"] is None and options.min_new_tokens >= shortest:
            config[key]["min_new_tokens"] = shortest - 1  # The end token comes after the least.
        if config[key]["max_new_tokens"] is None and options.max_new_tokens < longest:
            config[key]["max_new_tokens"] = longest


def _metrics(config: Config, data: TextDataModule, task: TaskName | None) -> list[Metric]:
    references = _some_references(data)
    usual = "bleu" if task == "translation" else "plan" if are_plans(references) else "rouge"
    names = [name for name in metric_names(config) if name != "steering" and (references or name != "auto")]
    metrics = [metric_named(usual if name == "auto" else name, data.target_lang) for name in names]
    require(references or not metrics, "metrics= needs data with prompts and completions.")
    if any(isinstance(metric, PlanMetric) for metric in metrics):
        _require_plans(data)
    return metrics


def checked_reward(config: Config, data: TextDataModule) -> Reward:
    """The config's reward, if the data has all that it reads."""
    reward = build("reward", config["reward"], references=_some_references(data))
    for part in [part for _, part in reward.parts.values()] if isinstance(reward, WeightedSum) else [reward]:
        if "references" in (part.columns or ()):
            data.require_completions("The reward compares samples with completions")
        columns_read(part, data.column_names)
        if isinstance(part, PlanReward):
            _require_plans(data)
    return reward


def _some_references(data: TextDataModule) -> list[str]:
    """Of the training split, or of the one that is evaluated."""
    return list(islice(data.references(next(iter(data.splits))), REFERENCES_SEEN)) if data.kind == "pairs" else []


def _require_plans(data: TextDataModule) -> None:
    for name in data.splits:
        for reference in data.references(name):
            parse_references([reference], f"A reference in the {name} split")


def _objective(
    config: Config, data: TextDataModule, reward: Reward | None, rollout: Decoding, processor: Processor | None
) -> Objective:
    offered = {"rollout": rollout, "seed": config["seed"], "reward": reward}
    objective: Objective = build("loss", config["loss"], processors=[processor] if processor else [], **offered)
    require(isinstance(objective, Objective), "loss._target_ must name a subclass of lmrl.objectives.base.Objective.")
    if reason := objective.needs_completions():
        data.require_completions(reason)
    return objective
