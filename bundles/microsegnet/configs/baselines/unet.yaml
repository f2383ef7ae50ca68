# Overlay on train.yaml: a UNet of the original widths, from scratch, with plain cross-entropy.
bundle_root: trained/unet
epochs: 30
batch_size: 8
hard_weight: 1
pretrained: none
network_def:
  _target_: monai.networks.nets.BasicUNet
  spatial_dims: 2
  in_channels: 1
  out_channels: 1
  features: [64, 128, 256, 512, 1024, 64]
  act: relu
  norm: batch
