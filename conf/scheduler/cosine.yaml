_target_: lmrl.tasks.schedules.Schedule
shape: cosine
warmup: 0.05
final: 0.0
