# @package _global_
# T5 learns to translate, by cross-entropy.
defaults:
  - override /model: t5
  - override /data: translation

model:
  task: translation

optimizer:
  lr: 5.0e-4
