# Scores a model, run by its inference config, on the test part of dataset_dir under both protocols.
dataset_dir: null
output_dir: scores
bundle_root: trained/microsegnet
checkpoint: "@bundle_root"
label: null
geometry: {} # as in {spacing: 0.04} or {spacing: spacing.csv}

# As in inference.yaml, whose values stand where these are null.
device: null
precision: null
runtime: null
calibration: null
batch_size: null
fast: null
exact_paper: null
cleanup: null
tta: null
resolution: null

pipeline:
  _target_: microseg_monai.components.open_pipeline
  model: "@checkpoint"
  device: "@device"
  precision: "@precision"
  runtime: "@runtime"
  calibration: "@calibration"
  batch_size: "@batch_size"
  fast: "@fast"
  exact_paper: "@exact_paper"
  cleanup: "@cleanup"
  tta: "@tta"
  resolution: "@resolution"
  geometry: "@geometry"
evaluator:
  _target_: microseg_monai.components.Scorer
  dataset_dir: "@dataset_dir"
  output_dir: "@output_dir"
  pipeline: "@pipeline"
  geometry: "@geometry"
  label: "@label"

initialize: []
evaluating:
  - $@evaluator.run()
run: "@evaluating"
