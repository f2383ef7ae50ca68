# AG-BCE against plain cross-entropy. AdamW makes the loss's constant factor irrelevant, and Dice would blur the test.
reference: plain
variants:
  plain:
    title: Plain BCE
    network: lite
    settings: {hard_weight: 1, dice_weight: 0, epochs: 12, validation_fraction: 0}
  guided:
    title: AG-BCE, W = 4
    network: lite
    settings: {hard_weight: 4, dice_weight: 0, epochs: 12, validation_fraction: 0}
