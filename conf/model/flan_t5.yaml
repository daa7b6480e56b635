defaults: [_base, _self_]

name: google/flan-t5-small
