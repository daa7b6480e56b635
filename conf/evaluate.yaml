defaults:
  - _self_
  - model: gpt2
  - tokenizer: pretrained
  - data: household
  - loss: ce
  - reward: none
  - scheduler: linear
  - strategy: auto
  - _decoding@decoding
  - _decoding@rollout
  - _settings
  - experiment: null

run_dir: null
seed: 0
split: test
