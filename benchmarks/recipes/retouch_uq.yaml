# All but the long ones take about the base's time.
base:
  method: baseline
  image_size: [256, 384]
  widths: [16, 32, 64, 96, 128]
  dropout: 0.05
  epochs: 2
  steps_per_epoch: 500
  batch_size: 6
  patch_size: [112, 112]
  learning_rate: 0.006
  loss: foreground_dice_ce
patch_dice:
  loss: patch_dice_ce
large_patches:
  patch_size: [160, 160]
  batch_size: 3
coarse_grid:
  image_size: [192, 256]
  patch_size: [96, 96]
  batch_size: 8
strong_augmentation:
  +augmentation:
    - {_target_: benchmarks.candidates.Elastic}
    - {_target_: benchmarks.candidates.Shadows}
    - {_target_: uqseg.training.augment.Gamma, limit: 1.7}
    - {_target_: uqseg.training.augment.Blur}
    - {_target_: uqseg.training.augment.Noise, sigma: 0.1, prob: 0.3}
deep_supervision:
  loss_function:
    _target_: benchmarks.candidates.DeepSupervision
    network: "@network"
    loss: {_target_: scripts.FluidLoss, name: "@loss"}
  optimizer#params: $[*@network.parameters(), *@loss_function.parameters()]
weight_average:
  +train#handlers: [{_target_: benchmarks.candidates.WeightAverage}]
long:
  epochs: 6
uniform_patches:
  foreground_share: 0
min_max:
  intensity_percentiles: [0, 100]
long_patch_dice:
  epochs: 6
  loss: patch_dice_ce
