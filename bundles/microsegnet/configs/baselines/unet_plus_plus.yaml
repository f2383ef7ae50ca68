# Overlay on train.yaml: UNet++, from scratch, with plain cross-entropy.
bundle_root: trained/unet_plus_plus
epochs: 30
batch_size: 8
hard_weight: 1
pretrained: none
network_def:
  _target_: microseg_monai.networks.UNetPlusPlus
  spatial_dims: 2
  in_channels: 1
  out_channels: 1
  features: [32, 64, 128, 256, 512, 32]
  act: relu
  norm: batch
