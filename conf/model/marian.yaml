defaults: [_base, _self_]

name: Helsinki-NLP/opus-mt-en-de
