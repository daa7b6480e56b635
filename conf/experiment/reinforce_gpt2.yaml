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
  n_val: 256

loss:
  warm_start_steps: 150
  warm_start_lr: 3.0e-4

optimizer:
  lr: 3.0e-5
  embedding_lr_scale: 20

trainer:
  max_steps: 200
  max_epochs: null
