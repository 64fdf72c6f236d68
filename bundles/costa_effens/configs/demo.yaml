# On top of small.yaml, for `uqseg demo`.
epochs: 21
val_interval: 7
samples: 8
calibrate_with: {samples: "@samples"}
