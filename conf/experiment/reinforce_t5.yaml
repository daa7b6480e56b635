# @package _global_
# T5 learns to summarise: a warm start by cross-entropy, then REINFORCE on ROUGE.
defaults:
  - override /model: t5
  - override /data: summaries
  - override /loss: reinforce
  - override /reward: rouge

model:
  task: summarization

loss:
  warm_start_steps: 100
  warm_start_lr: 5.0e-4
  ce_weight: 0.1

decoding:
  num_beams: 1
  min_new_tokens: 0
  max_new_tokens: 96

rollout:
  temperature: 0.8
  max_new_tokens: 96

optimizer:
  lr: 2.0e-4

trainer:
  max_steps: 150
  max_epochs: null
