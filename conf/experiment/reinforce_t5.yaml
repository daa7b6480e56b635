# @package _global_
# T5 learns to summarise: a warm start by cross-entropy, then self-critical REINFORCE on ROUGE.
defaults:
  - override /model: t5
  - override /data: summaries
  - override /loss: reinforce
  - override /reward: rouge

model:
  task: summarization

loss:
  baseline: self_critical
  warm_start_steps: 100
  warm_start_lr: 5.0e-4
  ce_weight: 0.1

decoding:
  num_beams: 1
  min_new_tokens: 0
  max_new_tokens: 96

rollout:
  num_samples: 4
  max_new_tokens: 96

optimizer:
  lr: 1.0e-4

trainer:
  max_steps: 160
  max_epochs: null
