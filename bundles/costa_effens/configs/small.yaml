# Trains usefully on a laptop CPU.
backbone_widths:
  unet: [16, 32, 64]
  deepvesselnet: [4, 8, 8, 8]
  half_unet: [8, 16, 32, 64]
epochs: 36
steps_per_epoch: "$200 if @backbone == 'unet' else 60" # the others work at full resolution
val_interval: 4
val_samples: 3
batch_size: 2
patch_size: [48, 48, 32]
learning_rate: "$0.01 if @init_dir else 0.04"
