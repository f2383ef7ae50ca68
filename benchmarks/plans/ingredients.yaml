# The tuned recipe with one part left out at a time. Score it with --holdout, never on a test part.
variants:
  tuned:
    network: lite
  no-augmentation:
    network: lite
    settings: {augmentation: {_target_: monai.transforms.Compose}, second_view: false}
  no-dice:
    network: lite
    settings: {dice_weight: 0}
  papers-optimiser:
    network: lite
    settings:
      warmup: 0
      optimizer: {_target_: torch.optim.SGD, params: $@network.parameters(), lr: 0.01, momentum: 0.9, weight_decay: 1.0e-4}
  papers-resizing:
    network: lite
    settings: {sampling_method: halved, soft_labels: false}
