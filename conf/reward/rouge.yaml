_target_: lmrl.rewards.overlap.RougeReward
kinds: [rouge1, rouge2, rougeL]
language: null
