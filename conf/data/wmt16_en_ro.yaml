defaults: [_base, _self_]

path: wmt/wmt16
subset: ro-en
source_lang: en
target_lang: ro
n_val: 500
max_prompt_tokens: 256
max_completion_tokens: 256
