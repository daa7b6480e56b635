_target_: lmrl.rewards.function.FunctionReward
function: null
