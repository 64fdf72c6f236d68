# The protocol of Rathore et al.
train_groups: [IXI-Guys, IXI-HH] # the other centres are out of distribution, and go to test
keep_given_splits: false
val_share: 0.1667 # 86, 20 and 14 of 120
calibration_share: 0
test_share: 0.1167
voxel_size: native
intensity_percentiles: [0, 100]
n4: true
backbone_widths:
  unet: [32, 64, 128, 256]
  deepvesselnet: [5, 10, 20, 50]
  half_unet: [32, 64, 128, 256, 512]
epochs: "$400 if @backbone == 'half_unet' else 300"
common_start: 0
steps_per_epoch: auto
batch_size: "$16 if @backbone == 'unet' else 2"
patch_size: [128, 128, 80]
foreground_share: 1
learning_rate: 1.0e-4
weight_decay: 0
class_weights: [0.1, 0.9]
dice_weight: 0
uncertainty_weight: 10
optimizer:
  _target_: torch.optim.Adam
  params: $@network.parameters()
  lr: "@learning_rate"
  weight_decay: "@weight_decay"
  fused: true
augmentation:
  - {_target_: uqseg.training.augment.Mirror, axes: [0, 1, 2]}
  - {_target_: uqseg.training.augment.Gamma, limit: 1.5}
  - {_target_: scripts.Motion}
schedule:
  _target_: uqseg.training.schedule.ReduceOnPlateau
  optimizer: "@optimizer"
  factor: 0.2
  patience: 30
  restart_epoch: "@stage_two_epoch"
samples: 20
balanced: false
whole_volume: true
smallest_island: 0
largest_component: true
skip_work: false
calibrated_mask: false
variance_threshold: none
calibrate_with:
  samples: "@samples"
  balanced: "@balanced"
  whole_volume: "@whole_volume"
  smallest_island: "@smallest_island"
  largest_component: "@largest_component"
  skip_work: "@skip_work"
  calibrated_mask: "@calibrated_mask"
  variance_threshold: "@variance_threshold"
published: true
