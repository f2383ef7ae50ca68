from microseg_monai.auto3dseg.algo import MicrosegAlgo


class MicrosegnetAlgo(MicrosegAlgo):
    pass
