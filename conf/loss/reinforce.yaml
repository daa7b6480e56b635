_target_: lmrl.objectives.reinforce.Reinforce
baseline: leave_one_out
warm_start_steps: 0
warm_start_lr: 1.0e-4
kl_weight: 0.0
entropy_weight: 0.0
ce_weight: 0.0
label_smoothing: 0.0
