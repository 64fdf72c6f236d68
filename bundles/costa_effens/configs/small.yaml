# Trains usefully on a laptop CPU.
widths: [16, 32, 64]
epochs: 45
steps_per_epoch: 200
val_samples: 3
batch_size: 2
patch_size: [48, 48, 32]
learning_rate: 5.0e-3
samples: 10
