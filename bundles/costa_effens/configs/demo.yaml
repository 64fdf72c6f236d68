# On top of small.yaml, for `uqseg demo`.
epochs: 21
val_interval: 7
samples: 8
level: 0.8 # the most that four calibration patients allow
calibrate_with: {samples: "@samples", level: "@level"}
