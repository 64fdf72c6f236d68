# The protocol of Alamleh et al.
val_share: 0.0667 # a tenth of what the test set leaves
calibration_share: 0
test_share: 0.3333
image_size: [512, 512]
intensity_percentiles: [0, 100]
widths: [64, 128, 256, 512, 1024]
dropout: 0.2
epochs: 40
steps_per_epoch: auto
val_interval: 1
batch_size: 4
patch_size: "@image_size"
patch_margin: 0
foreground_share: 0
loss: foreground_dice_ce
attenuate: true
learning_rate: 3.0e-3
weight_decay: 0
optimizer:
  _target_: torch.optim.Adam
  params: $@network.parameters()
  lr: "@learning_rate"
  weight_decay: "@weight_decay"
  fused: true
augmentation:
  - {_target_: scripts.Warp, size: "@patch_size", degrees: 20, prob: 0.5}
  - {_target_: uqseg.training.augment.Mirror, axes: [1], prob: 0.25}
schedule:
  _target_: LrScheduleHandler
  print_lr: false
  lr_scheduler: {_target_: torch.optim.lr_scheduler.StepLR, optimizer: "@optimizer", step_size: 10, gamma: 0.5}
samples: 30
skip_work: false
calibrated_mask: false
calibrate_with: {samples: "@samples", skip_work: "@skip_work", calibrated_mask: "@calibrated_mask"}
published: true
