task: fudge_predictor
run_dir: version_1_predictor
resume: false
seed: 0
model:
  _target_: lmrl.models.predictor_spec.PredictorSpec
  name: base
  tokenizer: null
  params: null
  embedding_size: 4
  hidden_size: 4
  layers: 1
  dropout: 0
  temperature: 4.0
  reads_repeats: false
data:
  _target_: lmrl.data.module.TextDataModule
  path: reviews.jsonl
  sample: reviews
  subset: null
  prompt_column: null
  completion_column: null
  group_column: null
  template: auto
  prefix: null
  text_is_prompt: null
  source_lang: null
  target_lang: null
  batch_size: 4
  batch_tokens: null
  sort_window: 50
  n_train: null
  n_val: null
  n_test: null
  max_prompt_tokens: null
  max_completion_tokens: null
  split_seed: 0
  text_column: null
  label_column: null
  detokenize: null
  threshold: null
reward: {}
scheduler:
  _target_: lmrl.tasks.schedules.Schedule
  shape: linear
  warmup: 0.05
  final: 0.0
strategy:
  strategy: auto
logger: {}
rollout:
  temperature: null
  top_k: null
  top_p: null
  num_samples: 8
  num_beams: null
  length_penalty: null
  early_stopping: null
  max_new_tokens: 32
  min_new_tokens: null
  no_repeat_ngram_size: null
  repetition_penalty: null
  stop: null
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
