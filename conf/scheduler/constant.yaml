_target_: lmrl.tasks.schedules.Schedule
shape: constant
warmup: 0.05
final: 1.0
