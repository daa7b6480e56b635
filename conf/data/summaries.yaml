defaults: [_base, _self_]

sample: summaries
batch_size: 8
max_prompt_tokens: 512
max_completion_tokens: 160
