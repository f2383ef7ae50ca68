# Overlay on train.yaml, usually after tuned.yaml: a ResNet-18 with a light decoder.
bundle_root: trained/lite
pretrained: hf://timm/resnet18.a1_in1k/model.safetensors
network_def:
  _target_: microseg_monai.networks.LiteNet
  deep_supervision: true
