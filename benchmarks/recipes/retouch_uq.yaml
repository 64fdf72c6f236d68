base:
  image_size: [256, 384]
  widths: [16, 32, 64, 96, 128]
  dropout: 0.05
  epochs: 4
  steps_per_epoch: 500
  batch_size: 8
  patch_size: [112, 112]
  learning_rate: 0.006
large_patches:
  patch_size: [208, 208]
patch_dice:
  loss: {_target_: DiceCELoss, include_background: false, to_onehot_y: true, softmax: true, smooth_nr: 20, smooth_dr: 20}
elastic:
  +augmentation: [{_target_: benchmarks.candidates.Elastic}]
strong_intensity:
  +augmentation:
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
wide:
  widths: [32, 64, 128, 256, 512]
  dropout: 0.1
  learning_rate: 0.004
fine_grid:
  image_size: [416, 624]
  patch_size: [176, 176]
long:
  epochs: 12
dropout:
  dropout: 0.2
weight_decay:
  weight_decay: 0.4
uniform_patches:
  foreground_share: 0
min_max:
  intensity_percentiles: [0, 100]
