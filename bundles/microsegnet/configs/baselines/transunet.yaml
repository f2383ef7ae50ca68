# Overlay on train.yaml: MicroSegNet without deep supervision, and with plain cross-entropy.
bundle_root: trained/transunet
hard_weight: 1
network_def#deep_supervision: false
