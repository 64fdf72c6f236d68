base:
  method: baseline
  widths: [16, 32, 64]
  epochs: 4
  steps_per_epoch: 750
  batch_size: 2
  patch_size: [48, 48, 32]
  learning_rate: 0.04
soften:
  augmentation:
    - {_target_: uqseg.training.augment.Mirror, axes: [0, 1, 2]}
    - {_target_: benchmarks.candidates.Soften}
    - {_target_: uqseg.training.augment.Blur}
    - {_target_: scripts.Motion}
    - {_target_: uqseg.training.augment.Gamma, limit: 1.8}
    - {_target_: uqseg.training.augment.Noise, sigma: 0.06, prob: 0.4}
    - {_target_: scripts.SuppressBackground}
    - {_target_: scripts.Air}
cldice:
  train#trainer#loss_function: {_target_: benchmarks.candidates.WithCentrelines, loss: "@loss"}
no_dice:
  dice_weight: 0
native_spacing:
  voxel_size: native
full_resolution:
  backbone: half_unet
  widths: [8, 16, 32]
  steps_per_epoch: 200 # about the base's time
