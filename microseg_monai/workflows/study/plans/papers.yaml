# The tables of Jiang et al. (2024) and Huang et al. (2025). Published figures are theirs: [Dice, HD95 in mm] on
# the public micro-ultrasound dataset and, under published_external, on CCH-TRUSPS.
reference: hefflpnet
variants:
  microsegnet:
    title: MicroSegNet
    published: {Jiang et al.: [0.939, 2.02], Huang et al.: [0.931, 2.17]}
    published_external: {Huang et al.: [0.903, 4.22]}
  hefflpnet:
    title: HEFFLPNet
    network: hefflpnet
    published: {Huang et al.: [0.938, 2.12]}
    published_external: {Huang et al.: [0.914, 3.63]}
  hefflpnet-no-upfa:
    title: HEFFLPNet without UpFA
    network: hefflpnet
    settings: {network_def#upfa: false}
    published: {Huang et al.: [0.934, 2.19]}
    published_external: {Huang et al.: [0.914, 3.67]}
  hefflpnet-no-mspma:
    title: HEFFLPNet without MSPMA
    network: hefflpnet
    settings: {network_def#mspma: false}
    published: {Huang et al.: [0.935, 2.19]}
    published_external: {Huang et al.: [0.915, 3.73]}
  hefflpnet-no-tricafe:
    title: HEFFLPNet without TriCAFE
    network: hefflpnet
    settings: {network_def#tricafe: false}
    published: {Huang et al.: [0.934, 2.15]}
    published_external: {Huang et al.: [0.905, 4.44]}
  transunet:
    title: TransUNet
    overlays: [baselines/transunet.yaml]
    published: {Jiang et al.: [0.932, 2.12], Huang et al.: [0.923, 2.29]}
    published_external: {Huang et al.: [0.891, 4.19]}
  unet:
    title: UNet
    overlays: [baselines/unet.yaml]
    published: {Jiang et al.: [0.910, 3.26], Huang et al.: [0.908, 3.11]}
    published_external: {Huang et al.: [0.877, 4.54]}
  unet-plus-plus:
    title: UNet++
    overlays: [baselines/unet_plus_plus.yaml]
    published: {Huang et al.: [0.917, 2.96]}
    published_external: {Huang et al.: [0.865, 4.86]}
  swin-unetr:
    title: Swin UNETR (not Swin-UNet)
    overlays: [baselines/swin_unetr.yaml]
    published: {Huang et al. for Swin-UNet: [0.926, 2.25]}
    published_external: {Huang et al. for Swin-UNet: [0.886, 4.43]}
  microsegnet-w1:
    title: MicroSegNet, W = 1
    settings: {hard_weight: 1}
  microsegnet-w2:
    title: MicroSegNet, W = 2
    settings: {hard_weight: 2}
  microsegnet-w8:
    title: MicroSegNet, W = 8
    settings: {hard_weight: 8}
  microsegnet-w12:
    title: MicroSegNet, W = 12
    settings: {hard_weight: 12}
  hefflpnet-tuned:
    title: HEFFLPNet, tuned recipe
    network: hefflpnet
    recipe: tuned
published_readers:
  medical: {Jiang et al.: [0.880, 4.20]}
  master: {Jiang et al.: [0.923, 3.03]}
  clinician: {Jiang et al.: [0.922, 3.00]}
