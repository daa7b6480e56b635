defaults: [_base, _self_]

path: wmt/wmt14
subset: de-en
source_lang: en
target_lang: de
n_val: 500
max_prompt_tokens: 256
max_completion_tokens: 256
