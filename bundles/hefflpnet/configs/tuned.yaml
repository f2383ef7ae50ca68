# Overlay on train.yaml: augmentation, antialiased input, soft labels, a Dice term and AdamW.
recipe: tuned
epochs: 90
batch_size: 8
tuned_learning_rate: 3.0e-4
learning_rate: "@tuned_learning_rate"
warmup: 0.05
validation_fraction: 0.05
validation_interval: 10
dice_weight: 0.5
soft_labels: true
sampling_method: antialiased
augmentation:
  _target_: microseg_monai.components.RandUltrasoundd
optimizer:
  _target_: torch.optim.AdamW
  params: $@network.parameters()
  lr: "@learning_rate"
  weight_decay: 0.05
  fused: true
