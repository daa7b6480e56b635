defaults: [_base, _self_]

path: abisee/cnn_dailymail
subset: 3.0.0
batch_size: 8
n_val: 500
max_prompt_tokens: 512
max_completion_tokens: 160
