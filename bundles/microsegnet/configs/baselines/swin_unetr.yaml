# Overlay on train.yaml: Swin UNETR, from scratch, with plain cross-entropy. Unlike Swin-UNet, its decoder is convolutional.
bundle_root: trained/swin_unetr
epochs: 30
batch_size: 8
hard_weight: 1
pretrained: none
network_def:
  _target_: monai.networks.nets.SwinUNETR
  spatial_dims: 2
  in_channels: 1
  out_channels: 1
  feature_size: 48
