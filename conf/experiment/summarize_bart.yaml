# @package _global_
# BART learns to summarise, by cross-entropy.
defaults:
  - override /model: bart
  - override /data: summaries

model:
  task: summarization

optimizer:
  lr: 3.0e-5
