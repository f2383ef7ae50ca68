network: microsegnet
recipe: tuned
settings: {} # any ids of train.yaml
# AutoRunner fills these in.
fold: 0
ckpt_path: null
