_target_: lmrl.rewards.overlap.BleuReward
language: ${data.target_lang}
