defaults: [_base, _self_]

name: openai-community/gpt2
