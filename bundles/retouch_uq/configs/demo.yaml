# On top of small.yaml, for `uqseg demo`. The simulated B-scans are small.
image_size: [160, 160]
widths: [8, 16, 32, 48]
epochs: 6
steps_per_epoch: 100
val_interval: 3
patch_size: [64, 64]
samples: 8
level: 0.8 # the most that four calibration patients allow
calibrate_with: {samples: "@samples", level: "@level"}
