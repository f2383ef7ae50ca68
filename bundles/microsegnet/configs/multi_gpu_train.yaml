# Overlay on train.yaml, for torchrun. It uses nccl on GPUs and gloo on CPUs.
train#trainer#network:
  _target_: microseg_monai.components.replicate
  network: "@network"
initialize:
  - _target_: microseg_monai.components.join_ranks
    device: "@device"
  - "@output"
  - $torch.manual_seed(@seed)
+finalize:
  - _target_: microseg_monai.components.leave_ranks
