_target_: lmrl.decoding.fudge.FudgeProcessor.load
predictor: null
label: null
weight: null
top_k: 200
soft: false
analysis_file: null
