_target_: lmrl.tasks.schedules.Schedule
shape: linear
warmup: 0.05
final: 0.0
