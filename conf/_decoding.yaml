# null leaves a key to the model's task settings or its run, and else to the plain default (docs/generating.md).
temperature: null
top_k: null
top_p: null
num_samples: null
num_beams: null
length_penalty: null
early_stopping: null
max_new_tokens: null
min_new_tokens: null
no_repeat_ngram_size: null
repetition_penalty: null
stop: null
