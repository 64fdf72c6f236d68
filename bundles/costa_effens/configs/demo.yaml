# On top of small.yaml, for `uqseg demo`.
epochs: 12
val_interval: 4
samples: 8
