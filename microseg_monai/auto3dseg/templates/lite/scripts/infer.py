from microseg_monai.auto3dseg.running import InferClass

__all__ = ["InferClass"]
