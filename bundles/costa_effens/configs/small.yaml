# Trains usefully on a laptop CPU.
widths: [16, 32, 64]
epochs: 36
steps_per_epoch: 200
val_interval: 4
val_samples: 3
batch_size: 2
patch_size: [48, 48, 32]
learning_rate: 0.04
