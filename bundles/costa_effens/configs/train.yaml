# Options. Set any of them with --KEY VALUE.
bundle_root: {_target_: uqseg.bundles.bundle_root, name: costa_effens}
dataset_dir: null
model_dir: {_target_: uqseg.bundles.default_folder, bundle_root: "@bundle_root", kind: model}
output_dir: "@model_dir" # takes TensorBoard's logs
device: "$'cuda' if torch.cuda.is_available() else 'cpu'"
amp: true
distributed: auto # join the other processes of torchrun
seed: 0
resume: false # go on from the last checkpoint of the same run
method: "$@init.method if @init else 'efficient_ensemble'"
members: "$@init.members if @init else 3 if @method == 'ensemble' else 1"
init_dir: # a trained model to fine-tune; none, except in MONAI Label
  {_target_: uqseg.training.in_place.model_in_place, dataset_dir: "@dataset_dir", model_dir: "@model_dir"}
calibrate: $@dataset_dir is not None # end by calibrating
calibrate_with: {} # the options that prediction will have, such as {samples: 10}
folds: 0 # for calibration, also hold the training patients out, in so many folds with a model each

stack: false # a folder's pictures are one volume
spacing: null # in mm, for scans whose own is unknown
skull: auto # or what all scans are: stripped or present
ignore_label: "$'as_trained' if @init_dir else 'none'" # the label value of voxels that nobody labelled
label_map: "$'as_trained' if @init_dir else 'none'" # label values to merge, such as 2:1,3:1

val_share: 0.15
calibration_share: 0.15
test_share: 0.2
keep_given_splits: true
train_groups: []

voxel_size: median # of the training scans; or native, or three sizes in mm
intensity_percentiles: [0, 99.9]
n4: false
backbone: unet
backbone_arguments: {} # for a backbone from monai.networks.nets
widths: $@backbone_widths.get(str(@backbone), @backbone_widths['unet'])
submodels: "$@init.architecture['submodels'] if @init else 3 if @method == 'efficient_ensemble' else 1"

epochs: 150 # both stages; stage 2 is the last third
stages: 2
common_start: "$0 if @init_dir else 0.5" # the share of the epochs in which the sub-models are one network
steps_per_epoch: $@kept.get('steps_per_epoch', 100)
val_interval: 5
val_samples: 5
batch_size: $@kept.get('batch_size', 4)
patch_size: $@kept.get('patch_size', [128, 128, 80])
foreground_share: 0.6
learning_rate: "$0.0025 if @init_dir else 0.01"
weight_decay: 0.05
class_weights: [0.5, 0.5]
dice_weight: 1
uncertainty_weight: 10
samples: 20 # members behind stage 2's variance
refresh_interval: 0 # epochs until that variance is made again; 0 is never

check_options:
  _target_: uqseg.options.check
  path: {model_dir: "@model_dir", output_dir: "@output_dir"}
  flag_or_auto: {distributed: "@distributed"}
  sizes_or_none: {spacing: "@spacing"}
  label_value: {ignore_label: "@ignore_label"}
  value_map: {label_map: "@label_map"}
  skull: {skull: "@skull"}
  path_or_none: {dataset_dir: "@dataset_dir", init_dir: "@init_dir"}
  flag:
    resume: "@resume"
    calibrate: "@calibrate"
    stack: "@stack"
    amp: "@amp"
    keep_given_splits: "@keep_given_splits"
    n4: "@n4"
  folds: {folds: "@folds"}
  whole: {seed: "@seed", refresh_interval: "@refresh_interval"}
  count:
    epochs: "@epochs"
    val_interval: "@val_interval"
    val_samples: "@val_samples"
    batch_size: "@batch_size"
    submodels: "@submodels"
    members: "@members"
  one_or_two: {stages: "@stages"}
  mapping: {backbone_arguments: "@backbone_arguments", calibrate_with: "@calibrate_with"}
  two_or_more: {samples: "@samples"}
  count_or_auto: {steps_per_epoch: "@steps_per_epoch"}
  below_one:
    val_share: "@val_share"
    calibration_share: "@calibration_share"
    test_share: "@test_share"
    common_start: "@common_start"
  share: {foreground_share: "@foreground_share"}
  positive: {learning_rate: "@learning_rate"}
  number: {weight_decay: "@weight_decay", dice_weight: "@dice_weight", uncertainty_weight: "@uncertainty_weight"}
  weights: {class_weights: "@class_weights"}
  counts: {widths: "@widths"}
  size_3d: {patch_size: "@patch_size"}
  spacing: {voxel_size: "@voxel_size"}
  percentiles: {intensity_percentiles: "@intensity_percentiles"}
  names: {train_groups: "@train_groups"}
check_calibration:
  _target_: uqseg.calibration.after_training.check_calibration
  bundle_root: "@bundle_root"
  wanted: "@calibrate"
  folds: "@folds"
  options: "@calibrate_with"

# Data
init: {_target_: uqseg.model.open_if_given, model_dir: "@init_dir", bundle: costa_effens}
kept: {_target_: uqseg.training.in_place.kept_options, dataset_dir: "@dataset_dir", init: "@init"}
runtime: {_target_: uqseg.runtime.Runtime, device: "@device", amp: "@amp", distributed: "@distributed"}
splits:
  _target_: uqseg.data.splits.Splits
  cases:
    _target_: uqseg.data.discovery.find_if_given
    dataset_dir: "@dataset_dir"
    stack: "@stack"
    layout: {_target_: scripts.costa_cases, _mode_: callable}
  shares: {val: "@val_share", calibration: "@calibration_share", test: "@test_share"}
  seed: "@seed"
  keep_given: "@keep_given_splits"
  train_groups: "@train_groups"
  inherited: $@init and @init.splits_file
splits_in_use: # MONAI Label sets the two lists, and no dataset_dir
  _target_: uqseg.training.in_place.splits_in_use
  splits: "@splits"
  train: "@train#dataset#data"
  val: "@validate#dataset#data"
  init: "@init"
prepare:
  _target_: scripts.PrepareAngiogram
  spacing:
    _target_: scripts.working_spacing
    voxel_size: $(@init.preprocessing['spacing'] or 'native') if @init else @voxel_size
    items: "@train#dataset#data"
    scan_spacing: "@spacing"
  percentiles: $@init.preprocessing['percentiles'] if @init else @intensity_percentiles
  n4: $@init.preprocessing['n4'] if @init else @n4
  scan_spacing: "@spacing"
  skull: "@skull"
read_label:
  _target_: uqseg.data.preprocess.ReadLabeld
  binary: true
  ignore_label: "@ignore_label"
  label_map: "@label_map"
  trained: $@init and @init.labels
  merged: $@dataset_dir is None
classes:
  _target_: uqseg.data.classes.find_classes
  train: "@train#dataset"
  val: "@validate#dataset"
  names: []
  only: vessel
augmentation:
  - {_target_: uqseg.training.augment.Mirror, axes: [0, 1, 2]}
  - {_target_: uqseg.training.augment.Blur}
  - {_target_: scripts.Motion}
  - {_target_: uqseg.training.augment.Gamma, limit: 1.5}
  - {_target_: uqseg.training.augment.Noise, sigma: 0.03, prob: 0.2}
  - {_target_: scripts.SuppressBackground}
  - {_target_: scripts.Air}

# Network
own_scripts: {_target_: uqseg.bundles.activate_if_on_path, bundle_root: "@bundle_root"}
methods:
  baseline: {_target_: uqseg.sampling.passes.Baseline}
  tta: {_target_: uqseg.sampling.passes.TTA}
  ensemble: {_target_: uqseg.sampling.passes.DeepEnsemble, members: "@members"}
  efficient_ensemble: {_target_: scripts.EfficientEnsemble, samples: "@val_samples"}
chosen_method:
  _target_: uqseg.options.choose
  option: method
  name: "$'baseline' if @submodels == 1 and @method == 'efficient_ensemble' else @method"
  table: "@methods"
backbone_widths:
  unet: [32, 64, 128, 256]
  deepvesselnet: [5, 10, 20, 50]
  half_unet: [32, 64, 128, 256, 512]
network_def:
  _target_: scripts.network_to_train
  backbone: $@init.architecture['backbone'] if @init else @backbone
  widths: $@init.architecture['widths'] if @init else @widths
  submodels: "@submodels"
  arguments: $@init.architecture.get('arguments', {}) if @init else @backbone_arguments
  whole: $@init if @dataset_dir is None else None # for monai.bundle.load
  _requires_: "@own_scripts"
ensemble_sketch: {_target_: uqseg.network.Ensemble, members: "$@members_at_hand[:1] * @members"}
members_at_hand: {_target_: uqseg.network.members_of, network: "@network_def"}
network: $@runtime.place(@members_at_hand[0])
windows: {_target_: uqseg.sampling.tiling.Windows, size: "@patch_size", size_multiple: $@network_def.size_multiple}
stage_two_epoch:
  _target_: scripts.first_stage_two_epoch
  epochs: "@train#trainer#max_epochs"
  submodels: "@submodels"
  stages: "@stages"
common_epochs:
  _target_: scripts.common_epochs
  submodels: "@submodels"
  share: "@common_start"
  epochs: "@train#trainer#max_epochs"
  stage_two_epoch: "@stage_two_epoch"
loss:
  _target_: scripts.TwoStageLoss
  class_weights: "@class_weights"
  uncertainty_weight: "@uncertainty_weight"
  dice_weight: "@dice_weight"
optimizer:
  _target_: uqseg.training.muon.Muon
  params: $@network.parameters()
  lr: "@learning_rate"
  weight_decay: "@weight_decay"
schedule:
  _target_: LrScheduleHandler
  print_lr: false
  epoch_level: false
  lr_scheduler:
    _target_: uqseg.training.schedule.warm_cosine
    optimizer: "@optimizer"
    epochs: "@train#trainer#max_epochs"
    steps_per_epoch: $len(@train#dataloader)

train:
  preprocessing:
    _target_: Compose
    transforms: ["@prepare", "@read_label", {_target_: uqseg.data.preprocess.ForTrainingd}]
  dataset:
    _target_: uqseg.data.preprocess.LoadedDataset
    data: $@splits.items('train')
    regrouped: $@splits_in_use.items('train') if @dataset_dir is None else None
    transform: "@train#preprocessing"
  dataloader:
    _target_: uqseg.training.patches.PatchLoader
    dataset: "@train#dataset"
    classes: "@classes"
    patch_size: "@patch_size"
    batch_size: "@batch_size"
    steps: "@steps_per_epoch"
    foreground_share: "@foreground_share"
    seed: "@seed"
  inferer: {_target_: SimpleInferer}
  handlers:
    - _target_: uqseg.training.monitor.Monitor
      output_dir: "@output_dir"
      validator: "@validate#evaluator"
      views: {_target_: scripts.projection_views, _mode_: callable}
    - {_target_: uqseg.options.as_it_is, part: "@schedule"} # MONAI Label takes only components here
    - {_target_: scripts.CommonStart, selector: $@network.selector, epochs: "@common_epochs"}
    - _target_: scripts.StageTwo
      loader: "@train#dataloader"
      first_epoch: "@stage_two_epoch"
      refresh: "@refresh_interval"
      inferer:
        _target_: uqseg.sampling.inferer.SamplingInferer
        method: {_target_: scripts.EfficientEnsemble, samples: "@samples"}
        tiling: "@windows"
        measures: [variance]
        seed: "@seed"
        amp: "@amp"
    - {_target_: ValidationHandler, validator: "@validate#evaluator", interval: "@val_interval"}
    - _target_: uqseg.training.saver.ModelSaver
      model_dir: "@model_dir"
      validator: "@validate#evaluator"
      dataset: "@train#dataset"
      splits: "@splits_in_use"
      init: "@init"
      record: "@recipe_record"
      first_epoch: $max(@stage_two_epoch, @common_epochs + 1)
      recipe:
        _target_: uqseg.model.Recipe
        bundle: costa_effens
        method: $@chosen_method.name
        architecture: $@network_def.architecture
        classes: "@classes"
        preprocessing: $@prepare.settings
        patch_size: "@patch_size"
        members: "@members"
        labels: $@read_label.settings
      settings:
        seed: "@seed"
        batch_size: "@batch_size"
        learning_rate: "@learning_rate"
        weight_decay: "@weight_decay"
        foreground_share: "@foreground_share"
        class_weights: "@class_weights"
        dice_weight: "@dice_weight"
        uncertainty_weight: "@uncertainty_weight"
        common_epochs: "@common_epochs"
        stage_two_epoch: "@stage_two_epoch"
        refresh_interval: "@refresh_interval"
        val_interval: "@val_interval"
    - {_target_: CheckpointLoader, _disabled_: true} # or MONAI Label adds one, which loads loosely and no ensemble
  trainer:
    _target_: SupervisedTrainer
    max_epochs: "@epochs"
    device: $@runtime.device
    amp: $@runtime.amp
    train_data_loader: "@train#dataloader"
    prepare_batch: {_target_: uqseg.training.augment.Augment, steps: "@augmentation"}
    network: "@network"
    optimizer: "@optimizer"
    loss_function: "@loss"
    inferer: "@train#inferer"
    train_handlers: "@train#handlers"
    optim_set_to_none: true # so that the optimiser leaves the layers that were not picked alone
    decollate: false

validate:
  preprocessing: {_target_: Compose, transforms: ["@prepare", "@read_label"]}
  dataset:
    _target_: uqseg.data.preprocess.LoadedDataset
    data: $@splits.items('val')
    regrouped: $@splits_in_use.items('val') if @dataset_dir is None else None
    transform: "@validate#preprocessing"
  dataloader: {_target_: uqseg.evaluator.ScanLoader, dataset: "@validate#dataset"}
  inferer:
    _target_: uqseg.sampling.inferer.SamplingInferer
    method: "$@methods['efficient_ensemble' if @submodels > 1 else 'baseline']"
    tiling: "@windows"
    amp: "@amp"
  postprocessing:
    _target_: Compose
    transforms:
      - {_target_: uqseg.results.postprocess.ToScanGridd}
      - {_target_: uqseg.results.postprocess.Measured, classes: "@classes"}
  key_metric:
    val_dice: {_target_: uqseg.results.scores.MeanCaseDice}
  evaluator:
    _target_: uqseg.evaluator.ScanEvaluator
    device: $@runtime.device
    val_data_loader: "@validate#dataloader"
    network: "@network"
    inferer: "@validate#inferer"
    postprocessing: "@validate#postprocessing"
    key_val_metric: "@validate#key_metric"

# For calibration and its folds
overlays: {_target_: uqseg.launch.typed_overlays}
expected_recipe: null
recipe_record:
  _target_: uqseg.training.recipe_record.RecipeRecord
  bundle_root: "@bundle_root"
  overlays: "@overlays"
  options: "$@check_options | {'method': @method, 'backbone': @backbone}"
  expected: "@expected_recipe"
for_calibration:
  dataset_dir: "@dataset_dir"
  model_dir: "@model_dir"
  init_dir: "@init_dir"
  folds: "@folds"
  device: $str(@runtime.device)
  amp: "@amp"
  seed: "@seed"
  spacing: "@spacing"
  skull: "@skull"

training:
  - {_target_: uqseg.launch.start, bundle_root: "@bundle_root"}
  - "@check_options"
  - {_target_: uqseg.files.check_writable, folder: "@model_dir", option: --model_dir}
  - {_target_: uqseg.files.check_writable, folder: "@output_dir", option: --output_dir}
  - "@check_calibration"
  - "@chosen_method"
  - $@runtime.start_training(@seed)
  - $@network_def.check_sizes(patch_size=@patch_size)
  - $@chosen_method.check(@ensemble_sketch)
  - _target_: uqseg.training.members.train_members
    _requires_: $@splits_in_use.check_given()
    trainer: "@train#trainer"
    handlers: "@train#handlers"
    seed: "@seed"
    resume: "@resume"
  - _target_: uqseg.calibration.after_training.calibrate_trained
    bundle_root: "@bundle_root"
    wanted: "@calibrate"
    splits: "@splits_in_use"
    overlays: "@overlays"
    options: $@for_calibration | @calibrate_with
run: "%training"
