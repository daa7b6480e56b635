defaults: [_base, _self_]

name: facebook/bart-large-cnn
