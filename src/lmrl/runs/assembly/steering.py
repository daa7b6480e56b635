"""A language model's processor, and the figures of steering."""

import inspect
from collections.abc import Collection, Sequence

from lmrl.decoding.fudge import FudgeProcessor
from lmrl.decoding.processors import Processor
from lmrl.errors import require
from lmrl.runs.building import build, resolve
from lmrl.runs.config import Config, with_absolute_paths
from lmrl.schema import as_type, checked
from lmrl.tasks.steering import SteeringMetric


def make_processor(config: Config, evaluated: str | None) -> Processor | None:
    if not config["processor"]:
        return None
    if not evaluated:
        require(
            "processors" in inspect.signature(resolve("loss", config["loss"])[0]).parameters,
            "This loss does not learn from steered samples, so it takes no processor. Set loss=ce or processor=none.",
        )
        require(not config["processor"].get("analysis_file"), "processor.analysis_file is for generate and evaluate.")
    processor = build("processor", config["processor"])
    if isinstance(processor, FudgeProcessor):  # So that the run says what a predictor's own λ was.
        config["processor"]["weight"] = processor.weights if len(processor.weights) > 1 else processor.weights[0]
    return processor


def metric_names(config: Config) -> list[str]:
    names = as_type(str | Sequence[str], config["metrics"], "metrics")
    return [names] if isinstance(names, str) else list(names)


def make_steering_metric(
    config: Config, processor: Processor | None, evaluated: str | None, given: Collection[str]
) -> SteeringMetric | None:
    """A processor asks for it, as does any key of `steering.*`. The config keeps the judge, for later evaluations."""

    def typed(start: str) -> bool:
        return any(key.lstrip("+").startswith(start) for key in given)

    names, keys = metric_names(config), config["steering"]
    if not (processor or typed("steering.") or "steering" in names):
        return None
    require(
        not (evaluated and typed("rollout.")),
        "Leave out rollout.*: with the figures of steering, decoding.* draws the reward's samples too.",
    )
    # A reward that a run merely has, such as ROUGE, says nothing of the attribute.
    judged_before = "steering" in names and not typed("metrics") and not keys.get("predictor")
    by_reward = bool(config["reward"]) and (typed("reward") or judged_before) and not typed("steering.predictor")
    require(by_reward or not typed("steering.threshold"), "steering.threshold is for a reward. Give one with reward=.")
    if by_reward:
        keys |= {"predictor": None, "label": None}
    elif isinstance(processor, FudgeProcessor) and not typed("steering.predictor"):
        keys |= {key: with_absolute_paths(config)["processor"].get(key) for key in ("predictor", "label")}
    config["metrics"] = list(dict.fromkeys([*names, "steering"]))
    return SteeringMetric(**checked(SteeringMetric, keys, "steering."), by_reward=by_reward)
