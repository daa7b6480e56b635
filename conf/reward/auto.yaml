# The plan reward where the references are plans, and otherwise ROUGE.
_target_: lmrl.rewards.choice.reward_for
whole_weight: 0.5
