# On top of small.yaml, for `uqseg demo`.
epochs: 12
samples: 8
