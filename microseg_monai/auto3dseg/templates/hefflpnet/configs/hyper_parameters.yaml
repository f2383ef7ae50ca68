# Any id of train.yaml may be added. AutoRunner fills in the last two.
network: hefflpnet
recipe: tuned
fold: 0
ckpt_path: null
