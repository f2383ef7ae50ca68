import fire

from microseg_monai.auto3dseg.running import run

if __name__ == "__main__":
    fire.Fire({"run": run})
