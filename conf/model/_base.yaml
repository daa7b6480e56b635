_target_: lmrl.models.loading.ModelSpec
name: null
tokenizer: null
params: null
task: null
dropout: null
freeze: []
