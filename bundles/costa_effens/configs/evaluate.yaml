# An overlay on inference.yaml: also read the labels, and score against them.
split: test
labelled: true
+preprocessing#transforms:
  - _target_: uqseg.data.preprocess.ReadLabeld
    binary: true
    ignore_label: "@ignore_label"
    label_map: "@label_map"
    trained: $@model.labels
+postprocessing#transforms:
  - {_target_: uqseg.evaluation.transform.Evaluated, classes: $@model.classes, band: "@band", centrelines: true}
evaluation: "%inference"
