# Segments every scan under dataset_dir. Any id can be overridden on the command line.
dataset_dir: null
output_dir: results
overwrite: false
bundle_root: trained/microsegnet
checkpoint: "@bundle_root" # a trained bundle, a checkpoint (ours or the authors') or hf://owner/repo/file
geometry: {} # see docs/geometry.md
psa: null # ng/ml, or a CSV with one value per case

precision: auto # fp32, bf16 or int8
runtime: auto # torch or openvino
calibration: null # the scans that int8 is calibrated on; by default the first one segmented
batch_size: null
fast: false
exact_paper: false
cleanup: true
tta: null # average with a mirrored view; by default, as the recipe says
resolution: null # above 224, windows slide over each frame

# For hosts and exports. The network that runs here is the one that the weights describe.
network_def:
  _target_: microseg_monai.networks.MicroSegNet
  deep_supervision: true

device:
  _target_: microseg_monai.components.pick_device
model:
  _target_: microseg_monai.components.load_model
  source: "@checkpoint"
network: $@model.network

preprocessing:
  _target_: monai.transforms.Compose
  transforms:
    - _target_: microseg_monai.components.LoadScand
      geometry: "@geometry"
    - _target_: microseg_monai.components.ProbeDownd
      keys: image
inferer:
  _target_: microseg_monai.components.SweepInferer
  sampling: $@model.description.sampling
  device: "@device"
  precision: "@precision"
  runtime: "@runtime"
  calibration: "@calibration"
  batch_size: "@batch_size"
  fast: "@fast"
  exact_paper: "@exact_paper"
  resolution: "@resolution"
  tta: "@tta"
  geometry: "@geometry"
finishing:
  _target_: monai.transforms.Compose
  transforms:
    - _target_: microseg_monai.components.ProbeDownd
      keys: pred
    - _target_: microseg_monai.components.CleanMaskd
      keys: pred
      enabled: $@cleanup and not @exact_paper
postprocessing: # for hosts, which write the mask themselves
  _target_: monai.transforms.Compose
  transforms:
    - "@finishing"
    - _target_: microseg_monai.components.FileOrderd
      keys: pred
pipeline:
  _target_: microseg_monai.components.Pipeline
  model: "@model"
  preprocessing: "@preprocessing"
  inferer: "@inferer"
  postprocessing: "@finishing"

dataset:
  _target_: microseg_monai.components.ScanDataset
  data: "@dataset_dir"
evaluator:
  _target_: microseg_monai.components.BatchSegmenter
  dataset: "@dataset"
  pipeline: "@pipeline"
  output_dir: "@output_dir"
  overwrite: "@overwrite"
  psa: "@psa"
  geometry: "@geometry"

inference:
  - $@evaluator.run()
run: "@inference"
