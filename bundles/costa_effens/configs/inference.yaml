# Options. Set any of them with --KEY VALUE.
bundle_root: {_target_: uqseg.bundles.bundle_root, name: costa_effens}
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
skull: auto # or what all scans are: stripped or present
method: $@model.method
samples: 20
balanced: true # the efficient ensemble's members; false draws each on its own
members: all # of a deep ensemble, the first so many
skip_work: true # false makes every sample of every voxel
skip_below: 0.02 # sampling stops where the first samples give the foreground less
calibrated: auto # use the model's calibration where it holds; true insists on it
calibrated_mask: true # the mask follows the calibrated probabilities
level: 0.9 # of the intervals
risk: 0.25 # flag a case whose Dice may fall short of 1 by more
measures: [] # maps to write besides the entropy
probabilities: false
dicom: false # also write a DICOM-SEG and a parametric map
overwrite: false # run finished cases again
window: $@model.patch_size
overlap: 0.25
stretch: 1 # an axis of up to so many windows is taken whole
whole_volume: false
smallest_island: 1.0 # mm3
largest_component: false
variance_threshold: auto # vessel voxels with a higher variance become background; auto is the calibration's
band: 3 # in evaluation: voxels around the mask and the label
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
  skull: {skull: "@skull"}
  flag:
    calibrated_mask: "@calibrated_mask"
    stack: "@stack"
    dicom: "@dicom"
    overwrite: "@overwrite"
    balanced: "@balanced"
    skip_work: "@skip_work"
    probabilities: "@probabilities"
    whole_volume: "@whole_volume"
    largest_component: "@largest_component"
  below_half: {skip_below: "@skip_below"}
  below_one: {overlap: "@overlap"}
  positive: {stretch: "@stretch"}
  number: {smallest_island: "@smallest_island"}
  precision: {amp: "@amp"}
  whole: {seed: "@seed"}
  count: {samples: "@samples", band: "@band"}
  count_or_all: {members: "@members"}
  number_none_or_auto: {variance_threshold: "@variance_threshold"}
  names: {measures: "@measures"}
check_window: {_target_: uqseg.options.check, size_3d: {window: "@window"}} # its default needs the model

# Network
own_scripts: {_target_: uqseg.bundles.activate_if_on_path, bundle_root: "@bundle_root"}
runtime: {_target_: uqseg.runtime.Runtime, device: "@device", amp: "@amp", distributed: "@distributed"}
model: {_target_: uqseg.model.open_model, model_dir: "@model_dir", bundle: costa_effens}
network_class: {_target_: scripts.VesselEnsemble, _mode_: callable, _requires_: "@own_scripts"}
network_def: $@model.load_network(@network_class)
network: $@runtime.place(@network_def)
calibration_in_use:
  _target_: uqseg.calibration.in_use.Calibration
  model: "@model"
  use: "@calibrated"
  reach: [3, 3, 3]
  feature_layers: 1
  options: {skip_below: "@skip_below"}
members_used: "$@model.members if @members == 'all' else @members"
methods:
  baseline: {_target_: uqseg.sampling.passes.Baseline}
  tta:
    _target_: uqseg.sampling.passes.TTA
    augmentations: {_target_: uqseg.sampling.augmentations.mirror_images, samples: "@samples"}
  ensemble: {_target_: uqseg.sampling.passes.DeepEnsemble, members: "@members_used"}
  efficient_ensemble: {_target_: scripts.EfficientEnsemble, samples: "@samples", balanced: "@balanced"}
chosen_method: {_target_: uqseg.options.choose, option: method, name: "@method", table: "@methods"}
correction: {_target_: scripts.CorrectByVarianced, threshold: "@variance_threshold", calibration: "@calibration_in_use"}
skips: {_target_: uqseg.options.as_flag, value: "@skip_work"}
skipping: {_target_: uqseg.sampling.skipping.Skipping, below: "@skip_below"}
inferer:
  _target_: uqseg.sampling.inferer.SamplingInferer
  method: "@chosen_method"
  tiling:
    _target_: uqseg.sampling.tiling.Windows
    size: "@window"
    overlap: "@overlap"
    whole_volume: "@whole_volume"
    size_multiple: $@network_def.size_multiple
    stretch: "@stretch"
  measures: $@correction.measures_needed(@measures, @chosen_method)
  seed: "@seed"
  amp: "@amp"
  skipping: "$@skipping if @skips else None"
  votes: true
  describe: $@calibration_in_use.describe_if_needed

# Data
labelled: false
prepare:
  _target_: scripts.PrepareAngiogram
  spacing: $@model.preprocessing['spacing']
  n4: $@model.preprocessing['n4']
  percentiles: $@model.preprocessing['percentiles']
  scan_spacing: "@spacing"
  skull: "@skull"
  known_kinds: $@model.scan_kinds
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
      layout: {_target_: scripts.costa_cases, _mode_: callable}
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
    - "@correction"
    - {_target_: scripts.CleanVesselsd, smallest_island: "@smallest_island", largest_component: "@largest_component"}
    - {_target_: uqseg.results.postprocess.Measured, classes: $@model.classes}
    - {_target_: uqseg.calibration.judged.Judged, calibration: "@calibration_in_use", level: "@level", risk: "@risk"}
    - {_target_: uqseg.results.regions.Regionsd, classes: $@model.classes, tubes: true}
    - {_target_: uqseg.label.reply.Replyd, model: "@model"}
handlers:
  - _target_: uqseg.results.writer.ResultWriter
    output_dir: "@output_dir"
    model: "@model"
    method: "@chosen_method"
    views: {_target_: scripts.projection_views, _mode_: callable}
    slicer: {_target_: scripts.axial_slicing, _mode_: callable}
    dicom: "@dicom"
    overwrite: "@overwrite"
    settings:
      seed: "@seed"
      device: $str(@runtime.device)
      amp: $@runtime.amp
      skip_work: "@skips"
      skip_below: "$@skip_below if @skips else None"
      window: "@window"
      overlap: "@overlap"
      stretch: "@stretch"
      whole_volume: $@inferer.tiling.whole_volume
      members: "$@members_used if @method == 'ensemble' else None"
      balanced: $getattr(@chosen_method, 'balanced', None)
      variance_threshold: $@correction.threshold
      smallest_island: "@smallest_island"
      largest_component: {_target_: uqseg.options.as_flag, value: "@largest_component"}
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
  - "@check_window"
  - $@evaluator.run()
run: "%inference"
