_target_: lmrl.objectives.ce.CrossEntropy
label_smoothing: 0.0
whole_text: false
