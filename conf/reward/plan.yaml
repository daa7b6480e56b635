_target_: lmrl.rewards.plan.PlanReward
whole_weight: 0.5
