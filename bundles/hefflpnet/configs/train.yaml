# The paper's recipe. Any id can be overridden on the command line, as in --epochs 20.
dataset_dir: null
bundle_root: trained/hefflpnet # where the trained bundle is written
overwrite: false
label: null # the gland's value or name, if masks hold several labels
geometry: {} # see docs/geometry.md

recipe: paper
epochs: 30
batch_size: 8 # in total, over all ranks
learning_rate: 0.01
validation_fraction: 0 # of the patients; the paper trains on all of them
validation_interval: 1
fold: null # hold out this one of `folds` instead, counting from 0
folds: 5
seed: 1234
hard_weight: 4
dice_weight: 0
warmup: 0
soft_labels: false
sampling_method: halved
resolution: 224 # above 224, the network trains on windows and slides over each frame
second_view: false # the trained model averages each frame with a mirrored view
precision: auto
cuda_graphs: false # replay each step as CUDA graphs; not yet checked on a GPU with this network
pretrained: https://storage.googleapis.com/vit_models/imagenet21k/R50+ViT-B_16.npz # or a path, or none
finetune: null # a trained model to go on from
run_digest: null # set by jobs of many runs, to know a finished one again

network_def:
  _target_: microseg_monai.networks.HEFFLPNet
  deep_supervision: true
  tricafe: true
  mspma: true
  upfa: true

device:
  _target_: microseg_monai.components.pick_device
start:
  _target_: microseg_monai.components.StartingPoint
  network: "@network_def"
  device: "@device"
  pretrained: "@pretrained"
  finetune: $@output.hosts_checkpoint or @finetune
network: $@start.network
loss:
  _target_: microseg_monai.losses.AGBCELoss
  hard_weight: "@hard_weight"
  dice_weight: "@dice_weight"
optimizer:
  _target_: torch.optim.SGD
  params: $@network.parameters()
  lr: "@learning_rate"
  momentum: 0.9
  weight_decay: 1.0e-4
  fused: true

sampling:
  _target_: microseg_monai.components.Sampling
  method: "@sampling_method"
  size: "@resolution"
  second_view: "@second_view"
split:
  _target_: microseg_monai.components.split_by_patient
  dataset_dir: "@dataset_dir"
  validation_fraction: "@validation_fraction"
  seed: "@seed"
  fold: "@fold"
  folds: "@folds"
frames:
  _target_: microseg_monai.components.FrameStore
  train: "@train#dataset#data"
  validation: "@validate#dataset#data"
  transform: "@train#preprocessing"
augmentation:
  _target_: monai.transforms.Compose
output:
  _target_: microseg_monai.components.BundleOutput
  folder: "@bundle_root"
  overwrite: "@overwrite"

train:
  preprocessing:
    _target_: monai.transforms.Compose
    transforms:
      - _target_: microseg_monai.components.LoadCased
        geometry: "@geometry"
        label: "@label"
      - _target_: microseg_monai.components.ProbeDownd
        keys: [image, label, non_expert]
      - _target_: microseg_monai.components.SampleFramesd
        sampling: "@sampling"
  dataset:
    _target_: microseg_monai.components.FrameDataset
    data: $@split.train
    store: "@frames"
  dataloader:
    _target_: microseg_monai.components.frame_loader
    dataset: "@train#dataset"
    batch_size: "@batch_size"
    seed: "@seed"
  prepare_batch:
    _target_: microseg_monai.components.PrepareTargets
    transform:
      _target_: monai.transforms.Compose
      transforms:
        - "@augmentation"
        - _target_: microseg_monai.components.RandWindowd
          window: $@sampling.window
        - _target_: microseg_monai.components.LabelScalesd
          keys: [label, non_expert]
          soft: "@soft_labels"
        - _target_: microseg_monai.components.HardRegiond
  inferer:
    _target_: microseg_monai.components.MixedPrecisionInferer
    precision: "@precision"
    cuda_graphs: "@cuda_graphs"
  handlers:
    - _target_: microseg_monai.components.Resume
      output: "@output"
      network: "@network"
      optimizer: "@optimizer"
      frames: "@frames"
      seed: "@seed"
    - _target_: microseg_monai.components.RateSchedule
      optimizer: "@optimizer"
      warmup: "@warmup"
    - _target_: microseg_monai.components.Monitor
      log_dir: $@output.folder / 'logs'
      optimizer: "@optimizer"
      validator: "@validate#evaluator"
      interval: "@validation_interval"
    - _target_: microseg_monai.components.SaveBundle
      output: "@output"
      start: "@start"
      sampling: "@sampling"
      frames: "@frames"
      settings:
        recipe: "@recipe"
        batch_size: "@batch_size"
        learning_rate: "@learning_rate"
        hard_weight: "@hard_weight"
        seed: "@seed"
        fold: "@fold"
        run_digest: "@run_digest"
  trainer:
    _target_: monai.engines.SupervisedTrainer
    max_epochs: "@epochs"
    device: "@device"
    network: "@network"
    train_data_loader: "@train#dataloader"
    prepare_batch: "@train#prepare_batch"
    inferer: "@train#inferer"
    loss_function: "@loss"
    optimizer: "@optimizer"
    optim_set_to_none: true
    train_handlers: "@train#handlers"
    decollate: false

# Validation only reports. The weights that are kept are the last epoch's.
validate:
  dataset:
    _target_: microseg_monai.components.FrameDataset
    data: $@split.validation
    store: "@frames"
  dataloader:
    _target_: microseg_monai.components.frame_loader
    dataset: "@validate#dataset"
    batch_size: "@batch_size"
  inferer:
    _target_: microseg_monai.components.WindowInferer
    window: $@sampling.window
  postprocessing:
    _target_: monai.transforms.AsDiscreted
    keys: [pred, label]
    threshold: [0, 0.5]
  key_metric:
    validation_dice:
      _target_: monai.handlers.MeanDice
      output_transform: $monai.handlers.from_engine(['pred', 'label'])
  evaluator:
    _target_: monai.engines.SupervisedEvaluator
    device: "@device"
    network: "@network"
    val_data_loader: "@validate#dataloader"
    prepare_batch:
      _target_: microseg_monai.components.PrepareTargets
    inferer: "@validate#inferer"
    postprocessing: "@validate#postprocessing"
    key_val_metric: "@validate#key_metric"

initialize:
  - "@output"
  - $torch.manual_seed(@seed)
training:
  - $@train#trainer.run()
run: "@training"
finalize: []
