# An overlay on inference.yaml: fit the calibration for these settings, and save it with the model.
folds: 0 # also hold the training patients out, in so many folds with a model each
init_dir: null # for folds: the model that this one was fine-tuned from

check_calibration_options: {_target_: uqseg.options.check, folds: {folds: "@folds"}, path_or_none: {init_dir: "@init_dir"}}
check_alone: {_target_: uqseg.launch.refuse_torchrun, work: Calibration}
calibrated: false
distributed: false
measures: [variance]
overlays: {_target_: uqseg.launch.typed_overlays}
calibration_cases: "%dataset#data#cases"
+preprocessing#transforms:
  - _target_: uqseg.data.preprocess.ReadLabeld
    binary: true
    ignore_label: "@ignore_label"
    label_map: "@label_map"
    trained: $@model.labels
fitter:
  _target_: uqseg.calibration.fitting.Fitter
  model: "@model"
  cases: "@calibration_cases"
  calibration: "@calibration_in_use"
  preprocessing: "@preprocessing"
  network: "@network"
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  network_class: "@network_class"
  runtime: "@runtime"
  level: "@level"
  again: true
  corrects: true
  folds:
    _target_: uqseg.calibration.folds.Folds
    count: "@folds"
    bundle_root: "@bundle_root"
    overlays: "@overlays"
    options: {device: "@device", amp: $bool(@runtime.amp), init_dir: "@init_dir", spacing: "@spacing", skull: "@skull"}

calibration:
  - {_target_: uqseg.launch.start, bundle_root: "@bundle_root"}
  - "@check_options"
  - "@check_calibration_options"
  - "@check_alone"
  - "@check_window"
  - $@fitter.run()
run: "%calibration"
