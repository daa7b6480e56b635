# @package _global_
# GPT-2 learns to turn a goal into a plan: a warm start by cross-entropy, then REINFORCE on its own samples.
defaults:
  - override /tokenizer: trained
  - override /loss: reinforce
  - override /reward: auto

model:
  dropout: 0.0

data:
  template: "{prompt}\n"
  sort_window: 1  # Trees need no padding, and plans of one length are mostly of one kind.
  n_val: 128

loss:
  warm_start_steps: 70
  warm_start_lr: 3.0e-4
  ce_weight: 2.0  # The reward alone mostly sharpens what the model already prefers.

rollout:
  num_samples: 4

optimizer:
  lr: 4.0e-5

trainer:
  max_steps: 110
  max_epochs: null
