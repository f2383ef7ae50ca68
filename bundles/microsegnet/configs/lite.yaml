# Overlay on train.yaml, usually after tuned.yaml: a ResNet-18 with a light decoder.
bundle_root: trained/lite
pretrained: hf://timm/resnet18.a1_in1k/model.safetensors
tuned_learning_rate: 3.0e-3 # a small convolutional network takes ten times a transformer's rate
second_view: $@recipe == 'tuned' # cheap here, and only that recipe trains on mirrored frames
cuda_graphs: true
network_def:
  _target_: microseg_monai.networks.LiteNet
  deep_supervision: true
