"""A FUDGE predictor with its data: labelled text, or with a reward, the generator's own samples."""

from collections.abc import Collection
from dataclasses import asdict

import torch

from lmrl.data.labelled_texts import LabelledDataModule
from lmrl.data.labels import Labelling
from lmrl.data.module import TextDataModule
from lmrl.decoding.options import Decoding
from lmrl.errors import require
from lmrl.models.policy import Policy
from lmrl.models.predictor_spec import PredictorSpec
from lmrl.objectives.rollouts import RolloutSampler
from lmrl.runs.assembly.common import Assembly, optimization
from lmrl.runs.assembly.language_model import checked_reward
from lmrl.runs.building import blaming, build
from lmrl.runs.config import Config
from lmrl.runs.defaults import with_model_defaults
from lmrl.schema import checked
from lmrl.tasks.fudge_predictor import PredictorTask
from lmrl.tasks.own_samples import CLASSES, label_own_samples

_FIXED = ("embedding_size", "hidden_size", "layers", "temperature", "reads_repeats", "weight")
_OF_PROMPTS = ("threshold", "template", "prefix", "max_prompt_tokens", "prompt_column", "completion_column")


def assemble(config: Config, evaluated: str | None, whole_file: bool, given: Collection[str]) -> Assembly:
    spec = build("model", config["model"])
    require(
        isinstance(spec, PredictorSpec), "A predictor's model= is fudge or fudge_lstm. model.name= is its generator."
    )
    require(spec.trained or not evaluated, f"{spec.name} is no FUDGE predictor, so it cannot be evaluated as one.")
    _refuse_unread(config, given, bool(spec.trained))
    if spec.trained:
        config["model"] |= {key: getattr(spec.trained.settings, key) for key in _FIXED}
    own = {key: value for key, value in config["data"].items() if key in asdict(Labelling())}
    labelling = Labelling(**checked(Labelling, own, "data."))
    optimizing = None if evaluated else optimization(config)
    source, whole_as, generator = _source(config, spec, own, given), evaluated if whole_file else None, None
    if config["reward"]:
        source.load(whole_as, only=evaluated)
        source.require_split(evaluated or "train")
        sampler = _sampler(config, source)
        generator = _generator(config, spec, source)
        source.tokenize(generator.codec)
        splits, config["data"]["threshold"] = label_own_samples(generator, source, sampler, labelling.threshold)
    else:
        splits = labelling.read(source, whole_as, only=evaluated)
        source.require_split(evaluated or "train")
    data = LabelledDataModule(source, splits)
    classes = spec.trained.settings.classes if spec.trained else CLASSES if generator else data.training_classes()
    data.require_classes(classes)
    predictor = spec.trained or spec.make(generator or _generator(config, spec, source), classes)
    data.tokenize(predictor)
    return Assembly(data, PredictorTask(predictor, optimizing))


def _refuse_unread(config: Config, given: Collection[str], trained: bool) -> None:
    if config["reward"]:
        keys = ["data.text_column", "data.label_column", "data.detokenize"]
        unread = dict.fromkeys(keys, "the reward labels the samples")
    else:
        keys = ["rollout.", *(f"data.{key}" for key in _OF_PROMPTS)]
        unread = dict.fromkeys(keys, "without a reward= no prompts are read, only data.text_column and its labels")
    if trained:
        unread |= dict.fromkeys((f"model.{key}" for key in _FIXED), "a trained predictor keeps its own")
    for key in given:
        for start, reason in unread.items():
            require(not key.lstrip("+").startswith(start), f"Leave out {key}: {reason}.")


def _source(config: Config, spec: PredictorSpec, labelling: Collection[str], given: Collection[str]) -> TextDataModule:
    chosen = "data" in given or "data.sample" in given
    if config["reward"] and config["data"]["sample"] == "reviews" and not chosen:
        config["data"]["sample"] = "openings"  # The reviews are whole texts, not prompts.
    settings = {key: value for key, value in config["data"].items() if key not in labelling}
    if config["reward"]:
        settings = with_model_defaults(settings, spec.generator)[0] | {"text_is_prompt": True}
    else:
        settings |= {"template": None, "text_is_prompt": False}
    return build("data", settings, seed=config["seed"])


def _sampler(config: Config, source: TextDataModule) -> RolloutSampler:
    one_device = config["trainer"]["devices"] == 1 and config["trainer"]["num_nodes"] == 1
    require(one_device, "A predictor learns from the generator's samples on one device. Set trainer.devices=1.")
    with blaming("rollout"):
        options = Decoding().updated(**config["rollout"])
    return RolloutSampler(options, checked_reward(config, source), config["seed"])


def _generator(config: Config, spec: PredictorSpec, source: TextDataModule) -> Policy:
    samples_on_gpu = config["reward"] and config["trainer"]["accelerator"] != "cpu" and torch.cuda.is_available()
    generator = spec.generator.load(source.source_lang, source.target_lang).eval()
    return generator.cuda() if samples_on_gpu else generator
