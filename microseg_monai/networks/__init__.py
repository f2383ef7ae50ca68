"""Networks take (N, 1, rows, columns) in [0, 1] and return logits of that shape.

In training mode they return a list: those logits, then the auxiliary heads at 1/2, 1/4 and 1/8.
"""

from microseg_monai.networks.ensemble import Ensemble
from microseg_monai.networks.hefflpnet import HEFFLPNet
from microseg_monai.networks.lite import LiteNet
from microseg_monai.networks.microsegnet import MicroSegNet
from microseg_monai.networks.unet_plus_plus import UNetPlusPlus

__all__ = ["Ensemble", "HEFFLPNet", "LiteNet", "MicroSegNet", "UNetPlusPlus"]
