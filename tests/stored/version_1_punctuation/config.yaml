task: punctuation
run_dir: version_1_punctuation
resume: false
seed: 0
model:
  _target_: lmrl.models.punctuation_spec.EncoderSpec
  name: encoder
  as_ernie: false
  dropout: 0
  freeze: []
  window: 16
  context: 2
data:
  _target_: lmrl.data.punctuation.PunctuationDataModule
  path: prose.txt
  sample: talks_en
  subset: null
  format: auto
  text_column: null
  marks: null
  batch_size: 4
  n_train: null
  n_val: null
  n_test: null
loss:
  _target_: lmrl.tasks.punctuation.MarkLoss
  class_weights: null
scheduler:
  _target_: lmrl.tasks.schedules.Schedule
  shape: exponential
  warmup: 0.05
  final: 0.1
  gamma: 0.5
strategy:
  strategy: auto
logger: {}
optimizer:
  _target_: torch.optim.AdamW
  lr: 0.01
  betas:
  - 0.9
  - 0.98
  weight_decay: 0.01
  embedding_lr_scale: null
checkpoint:
  _target_: lmrl.runs.checkpoints.Checkpoints
  every_n_steps: 2
  every_n_epochs: null
  every_n_minutes: 30
  keep_best: 0
  keep_latest: 2
  monitor: null
trainer:
  _target_: lightning.Trainer
  max_steps: 4
  max_epochs: null
  max_time: null
  accelerator: auto
  devices: 1
  num_nodes: 1
  precision: auto
  accumulate_grad_batches: 1
  gradient_clip_val: 1.0
  log_every_n_steps: 1
  val_check_interval: 1.0
  check_val_every_n_epoch: 1
  limit_train_batches: null
  limit_val_batches: null
  num_sanity_val_steps: 0
  deterministic: null
