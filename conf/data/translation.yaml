defaults: [_base, _self_]

sample: translation
source_lang: en
target_lang: de
max_prompt_tokens: 256
max_completion_tokens: 256
