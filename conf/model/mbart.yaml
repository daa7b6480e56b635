defaults: [_base, _self_]

name: facebook/mbart-large-50-many-to-many-mmt
