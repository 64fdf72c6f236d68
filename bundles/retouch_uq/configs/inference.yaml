# Options. Set any of them with --KEY VALUE.
bundle_root: {_target_: uqseg.bundles.bundle_root, name: retouch_uq}
dataset_dir: null
model_dir: {_target_: uqseg.bundles.default_folder, bundle_root: "@bundle_root", kind: model}
output_dir: {_target_: uqseg.bundles.default_folder, bundle_root: "@bundle_root", kind: out}
device: "$'cuda' if torch.cuda.is_available() else 'cpu'"
amp: true
distributed: auto # join the other processes of torchrun
seed: 0
split: all
stack: false # a folder's pictures are one volume
spacing: null # in mm, for scans whose own is unknown
axes: auto # or what a file's x, y and z are, such as depth,lateral,bscan
method: $@model.method
samples: 30
members: all # of an ensemble, the first so many
tta_degrees: 20
tta_noise: 0.1
skip_work: true # false makes every sample of every voxel
skip_below: 0.02 # sampling stops where the first samples give the foreground less
skip_from: 0.001 # the share of fluid below which a scan is sampled whole
calibrated: auto # use the model's calibration where it holds; true insists on it
calibrated_mask: true # the mask follows the calibrated probabilities
level: 0.9 # of the intervals
risk: 0.25 # flag a case whose Dice may fall short of 1 by more
fovea: none # its A-scan and B-scan, from 0; without it, zones lie around the scan's centre
zones: [1, 3, 6] # diameters in mm
measures: [] # maps to write besides the entropy
probabilities: false
dicom: false # also write a DICOM-SEG and a parametric map
overwrite: false # run finished cases again
band: 8 # in evaluation: pixels around the mask and the label
ignore_label: as_trained # in evaluation
label_map: as_trained # in evaluation

check_options:
  _target_: uqseg.options.check
  path: {dataset_dir: "@dataset_dir", model_dir: "@model_dir", output_dir: "@output_dir"}
  flag_or_auto: {distributed: "@distributed", calibrated: "@calibrated"}
  inside_one: {level: "@level", risk: "@risk"}
  sizes_or_none: {spacing: "@spacing"}
  label_value: {ignore_label: "@ignore_label"}
  value_map: {label_map: "@label_map"}
  share: {skip_from: "@skip_from"}
  below_half: {skip_below: "@skip_below"}
  flag:
    skip_work: "@skip_work"
    probabilities: "@probabilities"
    calibrated_mask: "@calibrated_mask"
    stack: "@stack"
    dicom: "@dicom"
    overwrite: "@overwrite"
  precision: {amp: "@amp"}
  whole: {seed: "@seed"}
  count: {samples: "@samples", band: "@band"}
  count_or_all: {members: "@members"}
  number: {tta_degrees: "@tta_degrees", tta_noise: "@tta_noise"}
  names: {measures: "@measures"}
  sizes: {zones: "@zones"}
check_fovea: {_target_: scripts.as_fovea, value: "@fovea"}
check_axes: {_target_: scripts.named_axes, value: "@axes"}

# Network
own_scripts: {_target_: uqseg.bundles.activate_if_on_path, bundle_root: "@bundle_root"}
runtime: {_target_: uqseg.runtime.Runtime, device: "@device", amp: "@amp", distributed: "@distributed"}
model: {_target_: uqseg.model.open_model, model_dir: "@model_dir", bundle: retouch_uq}
network_class: {_target_: scripts.UNet, _mode_: callable, _requires_: "@own_scripts"}
network_def: $@model.load_network(@network_class)
network: $@runtime.place(@network_def)
calibration_in_use:
  _target_: uqseg.calibration.in_use.Calibration
  model: "@model"
  use: "@calibrated"
  reach: [0, 8, 8]
  feature_layers: 2
  options: {skip_below: "@skip_below", skip_from: "@skip_from"}
members_used: "$@model.members if @members == 'all' else @members"
methods:
  baseline: {_target_: uqseg.sampling.passes.Baseline}
  mc_dropout: {_target_: uqseg.sampling.passes.MCDropout, samples: "@samples"}
  tta:
    _target_: uqseg.sampling.passes.TTA
    augmentations: {_target_: scripts.rotations, samples: "@samples", degrees: "@tta_degrees", noise: "@tta_noise"}
  ensemble: {_target_: uqseg.sampling.passes.DeepEnsemble, members: "@members_used"}
  dropout_ensemble: {_target_: uqseg.sampling.passes.DropoutEnsemble, members: "@members_used", samples: "@samples"}
  loss_attenuation: {_target_: scripts.LossAttenuation}
  error_prediction: {_target_: scripts.ErrorPrediction}
chosen_method: {_target_: uqseg.options.choose, option: method, name: "@method", table: "@methods"}
skips: {_target_: uqseg.options.as_flag, value: "@skip_work"}
skipping:
  _target_: uqseg.sampling.skipping.Skipping
  below: "@skip_below"
  context: $min(@model.patch_size) // 5 # a network learns to use context in proportion to its patches
  least_share: "@skip_from"
inferer:
  _target_: uqseg.sampling.inferer.SamplingInferer
  method: "@chosen_method"
  tiling: {_target_: uqseg.sampling.tiling.Slices}
  measures: "@measures"
  seed: "@seed"
  amp: "@amp"
  skipping: "$@skipping if @skips else None"
  votes: true
  describe: $@calibration_in_use.describe_if_needed

# Data
labelled: false
prepare:
  _target_: scripts.PrepareBScans
  size: $@model.preprocessing['size']
  percentiles: $@model.preprocessing['percentiles']
  scan_spacing: "@spacing"
  axes: "@axes"
preprocessing: {_target_: Compose, transforms: ["@prepare"]}
dataset:
  _target_: Dataset
  transform: "@preprocessing"
  data:
    _target_: uqseg.data.split_record.select_items
    cases:
      _target_: uqseg.data.discovery.find_if_given
      dataset_dir: "@dataset_dir"
      stack: "@stack"
      layout: {_target_: scripts.retouch_cases, _mode_: callable}
    split: "@split"
    splits_file: $@model.splits_file
    labelled: "@labelled"
dataloader: {_target_: uqseg.evaluator.ScanLoader, dataset: "@dataset"}

# Results
postprocessing:
  _target_: uqseg.calibration.in_use.Postprocessing
  calibration: "@calibration_in_use"
  preprocessing: "@preprocessing"
  network: "@network_def"
  inferer: "@inferer"
  transforms:
    - _target_: uqseg.calibration.scaled.ScaledToScanGridd
      calibration: "@calibration_in_use"
      probabilities: "@probabilities"
      calibrated_mask: "@calibrated_mask"
    - {_target_: uqseg.results.postprocess.Measured, classes: $@model.classes}
    - {_target_: uqseg.calibration.judged.Judged, calibration: "@calibration_in_use", level: "@level", risk: "@risk"}
    - {_target_: uqseg.results.regions.Regionsd, classes: $@model.classes}
    - {_target_: scripts.Zonesd, classes: $@model.classes, diameters: "@zones", fovea: "@fovea"}
    - {_target_: uqseg.label.reply.Replyd, model: "@model"}
handlers:
  - _target_: uqseg.results.writer.ResultWriter
    output_dir: "@output_dir"
    model: "@model"
    method: "@chosen_method"
    views: {_target_: scripts.bscan_views, _mode_: callable}
    slicer: {_target_: scripts.bscan_slicing, _mode_: callable}
    dicom: "@dicom"
    overwrite: "@overwrite"
    settings:
      seed: "@seed"
      device: $str(@runtime.device)
      amp: $@runtime.amp
      skip_work: "@skips"
      skip_below: "$@skip_below if @skips else None"
      members: "$@members_used if 'ensemble' in @method else None"
      tta_degrees: "$@tta_degrees if @method == 'tta' else None"
      tta_noise: "$@tta_noise if @method == 'tta' else None"
evaluator:
  _target_: uqseg.evaluator.ScanEvaluator
  device: $@runtime.device
  network: "@network"
  inferer: "@inferer"
  val_data_loader: "@dataloader"
  postprocessing: "@postprocessing"
  val_handlers: "@handlers"

inference:
  - {_target_: uqseg.launch.start, bundle_root: "@bundle_root"}
  - "@check_options"
  - "@check_axes"
  - "@check_fovea"
  - $@evaluator.run()
run: "%inference"
