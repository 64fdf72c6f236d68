# An overlay on train.yaml: copy the data into a folder that MONAI Label lists.
output_dir: null
"prepare#spacing": null # nothing is resampled
conversion:
  - {_target_: uqseg.launch.start, bundle_root: "@bundle_root"}
  - "@check_options"
  - _target_: uqseg.label.convert.convert_studies
    cases: {_target_: uqseg.data.discovery.find_cases, dataset_dir: "@dataset_dir", stack: "@stack", layout: "%splits#cases#layout"}
    output_dir: "@output_dir"
    prepare: "@prepare"
    read_label: "@read_label"
run: "%conversion"
