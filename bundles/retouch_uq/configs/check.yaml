# An overlay on train.yaml: read the data as training would, and list every problem.
checking:
  - {_target_: uqseg.launch.start, bundle_root: "@bundle_root"}
  - "@check_options"
  - _target_: uqseg.checking.check_data
    dataset_dir: "@dataset_dir"
    layout: "%splits#cases#layout"
    stack: "@stack"
    prepare: "@prepare"
    read_label: "@read_label"
    splitting: {shares: "%splits#shares", seed: "@seed", keep_given: "@keep_given_splits", train_groups: "@train_groups"}
    naming: {names: "@class_names", only: fluid, merged: $bool(@read_label.rules.merge)}
run: "%checking"
