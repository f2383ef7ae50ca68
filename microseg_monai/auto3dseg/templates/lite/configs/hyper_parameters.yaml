# Any id of train.yaml may be added. AutoRunner fills in the last two.
network: lite
recipe: tuned
fold: 0
ckpt_path: null
