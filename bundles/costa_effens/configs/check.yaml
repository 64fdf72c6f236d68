# An overlay on train.yaml: read the data as training would, and list every problem.
"prepare#spacing": [0.47, 0.47, 0.8] # training's own needs every header to be good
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
    naming: {names: [], only: vessel}
run: "%checking"
