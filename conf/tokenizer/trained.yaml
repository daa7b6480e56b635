_target_: lmrl.models.trained_tokenizer.train_tokenizer
vocab_size: 4096
min_frequency: 5
