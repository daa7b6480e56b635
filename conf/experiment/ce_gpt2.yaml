# @package _global_
# GPT-2 by cross-entropy, on prompt-completion pairs or plain text.
data:
  template: "{prompt}\n"
  batch_size: 8
  n_val: 256

trainer:
  max_steps: 150
  max_epochs: null
