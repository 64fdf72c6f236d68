# Options. Set any of them with --KEY VALUE. Overlays, and options of training and evaluation, go to every model.
bundle_root: {_target_: uqseg.bundles.bundle_root, name: retouch_uq}
dataset_dir: null
output_dir: {_target_: uqseg.bundles.default_folder, bundle_root: "@bundle_root", kind: study}
model_dir: $str(@output_dir) + '/models'
method: all
members: 10 # networks in the ensembles
dropout_members: [2, 5] # smaller dropout ensembles to compare too
losses: none # the loss ablation: all, or some of the losses
published: false # show the paper's numbers beside ours

check_options:
  _target_: uqseg.options.check
  path: {dataset_dir: "@dataset_dir", model_dir: "@model_dir", output_dir: "@output_dir"}
  flag: {published: "@published"}
  two_or_more: {members: "@members"}
  counts_or_none: {dropout_members: "@dropout_members"}
  names: {method: "@method", losses: "@losses"}

request: {_target_: uqseg.launch.typed_request}
entries:
  _target_: scripts.plan_study
  method: "@method"
  members: "@members"
  dropout_members: "@dropout_members"
  losses: "@losses"

comparison:
  - {_target_: uqseg.launch.start, bundle_root: "@bundle_root"}
  - "@check_options"
  - _target_: uqseg.study.run.run_study
    bundle: retouch_uq
    bundle_root: "@bundle_root"
    dataset_dir: "@dataset_dir"
    model_dir: "@model_dir"
    output_dir: "@output_dir"
    request: "@request"
    entries: "@entries"
    example_view: {_target_: scripts.bscan_example, _mode_: callable}
    paper_section: {_target_: scripts.paper_section, _mode_: callable}
    published: "@published"
run: "%comparison"
