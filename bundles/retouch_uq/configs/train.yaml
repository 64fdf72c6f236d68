# Options. Set any of them with --KEY VALUE.
bundle_root: {_target_: uqseg.bundles.bundle_root, name: retouch_uq}
dataset_dir: null
model_dir: {_target_: uqseg.bundles.default_folder, bundle_root: "@bundle_root", kind: model}
output_dir: "@model_dir" # takes TensorBoard's logs
device: "$'cuda' if torch.cuda.is_available() else 'cpu'"
amp: true
distributed: auto # join the other processes of torchrun
seed: 0
resume: false # go on from the last checkpoint of the same run
method: "$@init.method if @init else 'tta'"
members: "$@init.members if @init else 10 if @method in ['ensemble', 'dropout_ensemble'] else 1"
base_dir: null # a trained model, to which error_prediction adds only its head
class_names: []
init_dir: # a trained model to fine-tune; none, except in MONAI Label
  {_target_: uqseg.training.in_place.model_in_place, dataset_dir: "@dataset_dir", model_dir: "@model_dir"}
calibrate: $@dataset_dir is not None # end by calibrating
calibrate_with: {} # the options that prediction will have, such as {samples: 10}
folds: 0 # for calibration, also hold the training patients out, in so many folds with a model each

stack: false # a folder's pictures are one volume
spacing: null # in mm, for scans whose own is unknown
axes: auto # or what a file's x, y and z are, such as depth,lateral,bscan
ignore_label: "$'as_trained' if @base_dir or @init_dir else 'none'" # the label value of voxels that nobody labelled
label_map: "$'as_trained' if @base_dir or @init_dir else 'none'" # label values to merge, such as 2:1,3:1

val_share: 0.15
calibration_share: 0.15
test_share: 0.2
keep_given_splits: true
train_groups: []

image_size: [512, 512] # depth, lateral
intensity_percentiles: [1, 99.5]
widths: [32, 64, 128, 256, 512]
dropout: $@kept.get('dropout', 0.1)

epochs: 100
steps_per_epoch: $@kept.get('steps_per_epoch', 200)
val_interval: 5
batch_size: $@kept.get('batch_size', 16)
patch_size: $@kept.get('patch_size', [256, 256])
foreground_share: 0.6
loss: {_target_: scripts.default_loss, model_dir: "@model_dir", resume: "@resume"} # patch_dice_ce
attenuate: false # loss_attenuation: take the whole loss of the noisy logits, as the paper does
learning_rate: "$0.001 if @init_dir else 0.004"
weight_decay: 0.05

check_options:
  _target_: uqseg.options.check
  path: {model_dir: "@model_dir", output_dir: "@output_dir"}
  flag_or_auto: {distributed: "@distributed"}
  sizes_or_none: {spacing: "@spacing"}
  label_value: {ignore_label: "@ignore_label"}
  value_map: {label_map: "@label_map"}
  path_or_none: {dataset_dir: "@dataset_dir", base_dir: "@base_dir", init_dir: "@init_dir"}
  mapping: {calibrate_with: "@calibrate_with"}
  flag:
    calibrate: "@calibrate"
    resume: "@resume"
    stack: "@stack"
    amp: "@amp"
    attenuate: "@attenuate"
    keep_given_splits: "@keep_given_splits"
  folds: {folds: "@folds"}
  whole: {seed: "@seed"}
  count: {members: "@members", epochs: "@epochs", val_interval: "@val_interval", batch_size: "@batch_size"}
  count_or_auto: {steps_per_epoch: "@steps_per_epoch"}
  below_one:
    val_share: "@val_share"
    calibration_share: "@calibration_share"
    test_share: "@test_share"
    dropout: "@dropout"
  share: {foreground_share: "@foreground_share"}
  positive: {learning_rate: "@learning_rate"}
  number: {weight_decay: "@weight_decay"}
  counts: {widths: "@widths"}
  size_2d: {image_size: "@image_size", patch_size: "@patch_size"}
  percentiles: {intensity_percentiles: "@intensity_percentiles"}
  names: {class_names: "@class_names", train_groups: "@train_groups"}
check_loss: {_target_: scripts.check_loss, loss: "@loss"}
check_axes: {_target_: scripts.named_axes, value: "@axes"}
check_calibration:
  _target_: uqseg.calibration.after_training.check_calibration
  bundle_root: "@bundle_root"
  wanted: "@calibrate"
  folds: "@folds"
  options: "@calibrate_with"

# Data
init: {_target_: uqseg.model.open_if_given, model_dir: "@init_dir", bundle: retouch_uq}
kept: {_target_: uqseg.training.in_place.kept_options, dataset_dir: "@dataset_dir", init: "@init"}
runtime: {_target_: uqseg.runtime.Runtime, device: "@device", amp: "@amp", distributed: "@distributed"}
base: {_target_: scripts.open_base, base_dir: "@base_dir", method: "@method", members: "@members", init_dir: "@init_dir"}
earlier: $@base or @init
splits:
  _target_: uqseg.data.splits.Splits
  cases:
    _target_: uqseg.data.discovery.find_if_given
    dataset_dir: "@dataset_dir"
    stack: "@stack"
    layout: {_target_: scripts.retouch_cases, _mode_: callable}
  shares: {val: "@val_share", calibration: "@calibration_share", test: "@test_share"}
  seed: "@seed"
  keep_given: "@keep_given_splits"
  train_groups: "@train_groups"
  inherited: $@init and @init.splits_file
  recorded: $@base and @base.splits_file
splits_in_use: # MONAI Label sets the two lists, and no dataset_dir
  _target_: uqseg.training.in_place.splits_in_use
  splits: "@splits"
  train: "@train#dataset#data"
  val: "@validate#dataset#data"
  init: "@init"
prepare:
  _target_: scripts.PrepareBScans
  size: $@earlier.preprocessing['size'] if @earlier else @image_size
  percentiles: $@earlier.preprocessing['percentiles'] if @earlier else @intensity_percentiles
  scan_spacing: "@spacing"
  axes: "@axes"
read_label:
  _target_: uqseg.data.preprocess.ReadLabeld
  ignore_label: "@ignore_label"
  label_map: "@label_map"
  trained: $@earlier and @earlier.labels
  merged: $@dataset_dir is None
classes: $@earlier.classes if @earlier else @found_classes
found_classes:
  _target_: uqseg.data.classes.find_classes
  train: "@train#dataset"
  val: "@validate#dataset"
  names: "@class_names"
  only: fluid
  merged: $bool(@read_label.rules.merge)
patch_margin: 0.3 # context for the warp
augmentation:
  - {_target_: scripts.Warp, size: "@patch_size", degrees: 15, zoom: 1.35}
  - {_target_: uqseg.training.augment.Mirror, axes: [1]} # lateral only: depth has a direction
  - {_target_: uqseg.training.augment.Blur}
  - {_target_: uqseg.training.augment.Gamma, limit: 1.5}
  - {_target_: uqseg.training.augment.Brightness, gain: 0.25, offset: 0.1}
  - {_target_: uqseg.training.augment.Noise, sigma: 0.08, prob: 0.3}

# Network
own_scripts: {_target_: uqseg.bundles.activate_if_on_path, bundle_root: "@bundle_root"}
methods:
  baseline: {_target_: uqseg.sampling.passes.Baseline}
  mc_dropout: {_target_: uqseg.sampling.passes.MCDropout}
  tta: {_target_: uqseg.sampling.passes.TTA}
  ensemble: {_target_: uqseg.sampling.passes.DeepEnsemble, members: "@members"}
  dropout_ensemble: {_target_: uqseg.sampling.passes.DropoutEnsemble, members: "@members"}
  loss_attenuation: {_target_: scripts.LossAttenuation}
  error_prediction: {_target_: scripts.ErrorPrediction}
chosen_method: {_target_: uqseg.options.choose, option: method, name: "@method", table: "@methods"}
network_def:
  _target_: scripts.unet_to_train
  out_channels: $@classes.channels
  widths: $@earlier.architecture['widths'] if @earlier else @widths
  dropout: "@dropout"
  learned_map: $getattr(@chosen_method, 'learned_map', '')
  base: "@base"
  whole: $None if @splits_in_use.cases else @init # for monai.bundle.load
  _requires_: "@own_scripts"
# network_def must wait for the labels' classes; this stand-in lets bad options be refused at once.
network_sketch:
  _target_: scripts.UNet
  out_channels: 2
  widths: "$[1] * len(@network_def#widths)"
  dropout: "@dropout"
  learned_map: "@network_def#learned_map"
ensemble_sketch: {_target_: uqseg.network.Ensemble, members: "$[@network_sketch] * @members"}
members_at_hand: {_target_: uqseg.network.members_of, network: "@network_def"}
network: $@runtime.place(@members_at_hand[0])
loss_function:
  _target_: scripts.training_loss
  loss: "@loss"
  network: "@network"
  class_voxels: $getattr(@train#dataloader, 'class_voxels', []) # a user's own loader may lack them
  attenuate: "@attenuate"
rate_in_use:
  _target_: uqseg.training.in_place.rate_that_keeps_classes
  rate: "@learning_rate"
  init: "@init"
  loader: "@train#dataloader"
  epochs: "@train#trainer#max_epochs"
  in_place: $@dataset_dir is None
optimizer:
  _target_: uqseg.training.muon.Muon
  params: $@network.parameters()
  lr: "@rate_in_use"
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
    margin: "@patch_margin"
    seed: "@seed"
  inferer: {_target_: SimpleInferer}
  handlers:
    - _target_: uqseg.training.monitor.Monitor
      output_dir: "@output_dir"
      validator: "@validate#evaluator"
      views: {_target_: scripts.bscan_views, _mode_: callable}
    - {_target_: uqseg.options.as_it_is, part: "@schedule"} # MONAI Label takes only components here
    - {_target_: ValidationHandler, validator: "@validate#evaluator", interval: "@val_interval"}
    - _target_: uqseg.training.saver.ModelSaver
      model_dir: "@model_dir"
      validator: "@validate#evaluator"
      dataset: "@train#dataset"
      splits: "@splits_in_use"
      init: "@init"
      record: "@recipe_record"
      recipe:
        _target_: uqseg.model.Recipe
        bundle: retouch_uq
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
        learning_rate: "@rate_in_use"
        weight_decay: "@weight_decay"
        foreground_share: "@foreground_share"
        patch_margin: "@patch_margin"
        val_interval: "@val_interval"
        loss: "$@loss if isinstance(@loss, str) else type(@loss).__name__"
        attenuate: {_target_: uqseg.options.as_flag, value: "@attenuate"}
        base_sha256: $@base and @base.weights_sha256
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
    loss_function: "@loss_function"
    inferer: "@train#inferer"
    train_handlers: "@train#handlers"
    optim_set_to_none: true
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
    method: "@methods#baseline"
    tiling: {_target_: uqseg.sampling.tiling.Slices}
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
  options: "$@check_options | {'method': @method, 'loss': @loss}"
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
  axes: "@axes"

training:
  - {_target_: uqseg.launch.start, bundle_root: "@bundle_root"}
  - "@check_options"
  - "@check_axes"
  - "@check_loss"
  - {_target_: uqseg.files.check_writable, folder: "@model_dir", option: --model_dir}
  - {_target_: uqseg.files.check_writable, folder: "@output_dir", option: --output_dir}
  - "@check_calibration"
  - "@chosen_method"
  - $@network_sketch.check_sizes(image_size=@prepare.size, patch_size=@patch_size)
  - $@chosen_method.check(@ensemble_sketch)
  - $@runtime.start_training(@seed)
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
