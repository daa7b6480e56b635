import logging

import pytest
from transformers import GenerationConfig

from lmrl.models.loading import ModelSpec
from lmrl.models.usage import Usage
from lmrl.runs.config import compose
from lmrl.runs.defaults import with_model_defaults
from tiny import save_tiny

TASKS = {
    "summarization": {"prefix": "sum: "},
    "translation_en_to_de": {"prefix": "to German: ", "num_beams": 2},
    "translation_en_to_ro": {"prefix": "to Romanian: "},
}


@pytest.fixture
def t5(tmp_path, caplog):
    caplog.set_level(logging.WARNING)
    return save_tiny("t5", tmp_path, task_specific_params=TASKS)


def settled(folder, *words):
    config = compose("train", words)
    return with_model_defaults(config["data"], ModelSpec(str(folder), task=config["model"]["task"]))


@pytest.mark.parametrize(
    ("words", "prefix", "warning"),
    [
        ("experiment=translate_t5 data=wmt16_en_ro", "to Romanian: ", ""),
        ("data=wmt14_en_de", "to German: ", ""),
        ("experiment=translate_t5 data.source_lang=en_XX data.target_lang=ro_RO", "to Romanian: ", ""),
        ("experiment=summarize_t5 data=xsum", "sum: ", ""),
        ("experiment=translate_t5 data.target_lang=es", "", "data.prefix="),
        ("experiment=translate_t5 data.target_lang=es data.prefix=es:", "es:", ""),
        ("experiment=summarize_t5 data=wmt14_en_de", "sum: ", "model.task=translation"),
    ],
)
def test_the_prefix_follows_the_task_and_a_doubtful_one_is_announced(t5, caplog, words, prefix, warning):
    assert settled(t5, *words.split())[0]["prefix"] == prefix
    assert warning in caplog.text if warning else not caplog.text


def test_a_run_keeps_its_prompt_only_for_its_own_languages(t5):
    Usage("to German: {prompt}", source_lang="en", target_lang="de").save(t5)
    same, _, _ = settled(t5, "experiment=translate_t5")
    other, _, _ = settled(t5, "experiment=translate_t5", "data.target_lang=ro")
    assert (same["prefix"], same["template"]) == ("", "to German: {prompt}")
    assert (other["prefix"], other["template"]) == ("to Romanian: ", None)


def test_a_model_of_one_task_decodes_as_its_generation_config_says(tmp_path):
    folder = save_tiny("marian", tmp_path)
    GenerationConfig(num_beams=4, max_length=64, do_sample=True, top_k=5).save_pretrained(folder)
    assert settled(folder, "experiment=translate_t5")[1] == {"num_beams": 4, "max_new_tokens": 63}
    assert settled(folder)[1] == {}
    (folder / "generation_config.json").unlink()
    assert settled(folder, "experiment=translate_t5")[1] == {}


def test_task_settings_win_over_the_generation_config(t5):
    GenerationConfig(num_beams=4).save_pretrained(t5)
    assert settled(t5, "experiment=translate_t5")[1] == {"num_beams": 2}


def test_a_preset_on_other_data_drops_its_subset():
    data = compose("train", ["experiment=translate_t5", "data=wmt16_en_ro", "data.path=mine"])["data"]
    assert (data["subset"], data["target_lang"]) == (None, "ro")
    assert compose("train", ["data=wmt16_en_ro", "data.subset=fi-en", "data.path=a/b"])["data"]["subset"] == "fi-en"
