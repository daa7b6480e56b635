# @package _global_
# T5 learns to summarise, by cross-entropy.
defaults:
  - override /model: t5
  - override /data: summaries

model:
  task: summarization

optimizer:
  lr: 5.0e-4
