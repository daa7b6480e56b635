# A FUDGE predictor: a small LSTM over the frozen token embeddings of the generator that `name` gives.
_target_: lmrl.models.predictor_spec.PredictorSpec
name: openai-community/gpt2
tokenizer: null
params: null
embedding_size: null
hidden_size: 128
layers: 1
dropout: 0.3
temperature: 4.0
reads_repeats: false
weight: null
