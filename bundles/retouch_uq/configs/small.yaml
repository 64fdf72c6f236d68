# Trains usefully on a laptop CPU.
image_size: [256, 384]
widths: [16, 32, 64, 96, 128]
dropout: 0.05
epochs: 30
steps_per_epoch: 100
val_interval: 2
batch_size: 8
patch_size: [112, 112]
learning_rate: "$0.0015 if @init_dir else 0.006"
