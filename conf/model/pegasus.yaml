defaults: [_base, _self_]

name: google/pegasus-xsum
