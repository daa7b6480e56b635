defaults:
  - _self_
  - tokenizer/trained

source: null
input: null
output: null
data:
  _target_: lmrl.data.module.TextDataModule
  sample: household
  prompt_column: null
  completion_column: null
