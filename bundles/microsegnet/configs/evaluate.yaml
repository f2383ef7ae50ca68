# Scores a model, run by its inference config, on the test part of dataset_dir under both protocols.
dataset_dir: null
output_dir: scores
bundle_root: trained/microsegnet
checkpoint: "@bundle_root"
label: null
geometry: {} # as in {spacing: 0.04} or {spacing: spacing.csv}
precision: auto
exact_paper: false
cleanup: true

pipeline:
  _target_: microseg_monai.components.open_pipeline
  model: "@checkpoint"
  precision: "@precision"
  exact_paper: "@exact_paper"
  cleanup: "@cleanup"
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
