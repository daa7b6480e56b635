# @package _global_
# mBART learns to translate, by cross-entropy.
defaults:
  - override /model: mbart
  - override /data: translation

model:
  task: translation

optimizer:
  lr: 3.0e-5
