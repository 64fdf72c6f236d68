# Trains usefully on a laptop CPU.
widths: [16, 32, 64]
epochs: 45
steps_per_epoch: 200
val_samples: 3
batch_size: 2
patch_size: [48, 48, 32]
foreground_share: 0.6
learning_rate: 0.04
weight_decay: 0.05
optimizer:
  _target_: uqseg.training.muon.Muon
  params: $@network.parameters()
  lr: "@learning_rate"
  weight_decay: "@weight_decay"
samples: 10
