%YAML 1.2
---
application:
  title: microseg-monai, prostate segmentation on micro-ultrasound (research only)
  version: 0.1.0
  inputFormats: [file]
  outputFormats: [file]

resources:
  cpu: 2
  gpu: 0
  memory: 6Gi
