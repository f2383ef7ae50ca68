"""The one converter from the authors' checkpoint keys to ours."""

import re

import torch

from microseg_monai.weights.state import State

_RESNET = r"transformer\.embeddings\.hybrid_model\."

# In HEFFLPNet's checkpoints, and never called by its program.
_UNUSED = re.compile(r"segmentation_head2\.|decoder\.blocks\.(0\.tricafe256|1\.tricafe512|[23]\.tricafe(256|512))\.")

# Applied in order, each to the result of those before.
_RENAMES = [
    (r"/", ""),
    (_RESNET + r"root\.conv", "encoder.root.0"),
    (_RESNET + r"root\.gn", "encoder.root.1"),
    (_RESNET + r"body\.block(\d)\.unit(\d+)", lambda m: f"encoder.stages.{int(m[1]) - 1}.{int(m[2]) - 1}"),
    (r"\.downsample\.weight", ".conv_proj.weight"),
    (r"transformer\.embeddings\.patch_embeddings", "encoder.embedding"),
    (r"transformer\.embeddings\.position_embeddings", "encoder.positions"),
    (r"transformer\.encoder\.encoder_norm", "encoder.norm"),
    (r"transformer\.encoder\.layer", "encoder.layers"),
    (r"attention_norm", "norm1"),
    (r"ffn_norm", "norm2"),
    (r"ffn\.fc", "mlp.linear"),
    (r"attn\.out", "attn.out_proj"),
    (r"decoder\.conv_more", "decoder.bridge"),
    (r"(decoder\.blocks\.\d)\.conv(\d)", lambda m: f"{m[1]}.{int(m[2]) - 1}"),
    (r"^segmentation_head\.0", "heads.main"),
    (r"^decoder\.segmentation_head(\d)\.0", lambda m: f"heads.auxiliary.{2 - int(m[1])}"),
    # HEFFLPNet only
    (r"decoder\.blocks\.(\d)\.tricafe\d+", r"decoder.skips.\1"),
    (r"\.sa\.sa", ".spatial"),
    (r"\.ca\.ca", ".channel"),
    (r"^segmentation_head0\.0", "heads.at_eighth"),
    (r"^segmentation_head1\.0", "heads.at_quarter"),
    (r"^conv64_128", "heads.upfa.from_half"),
    (r"^conv256_128", "heads.upfa.from_eighth"),
    (r"^upfa128\.conv256_128", "heads.upfa.merge"),
    (r"^upfa128\.downsample\.conv", "heads.upfa.narrow.0"),
    (r"^upfa128\.downsample\.bn", "heads.upfa.narrow.1"),
    (r"^upfa128\.PreActBTN1_(\d)", lambda m: f"heads.upfa.deepen.{int(m[1]) - 1}"),
    (r"^upfa128", "heads.upfa"),
    (r"^caffn256", "heads.aggregation"),
    (r"sigma\.scale", "sigma"),
    (r"^ib\.(pre|post)_conv\.block", r"heads.pki.\1"),
    (r"^ib\.pw_conv\.block", "heads.pki.mix"),
    (r"^ib\.dw_conv\.block\.0", "heads.pki.local"),
    (r"^ib\.dw_conv(\d)\.block\.0", lambda m: f"heads.pki.kernels.{int(m[1]) - 1}"),
    (r"^ib\.caa_factor\.conv1\.block\.0", "heads.pki.context.0"),
    (r"^ib\.caa_factor\.h_conv\.block\.0", "heads.pki.context.1"),
    (r"^ib\.caa_factor\.v_conv\.block\.0", "heads.pki.context.2"),
    (r"^ib\.caa_factor\.conv2\.block\.0", "heads.pki.context.3"),
]


def authors_network(state: State) -> str | None:
    """The class that these keys belong to, or None if they are not the authors'."""
    if not any(key.startswith("transformer.embeddings.") for key in state):
        return None
    return "HEFFLPNet" if any("tricafe" in key for key in state) else "MicroSegNet"


def convert_authors(state: State) -> State:
    """A key that no rule knows passes through, so that strict loading reports it."""
    converted = {}
    for key, tensor in state.items():
        if not _UNUSED.match(key):
            for pattern, replacement in _RENAMES:
                key = re.sub(pattern, replacement, key)  # type: ignore[call-overload]
            converted[key] = tensor
    for query in [key for key in converted if ".attn.query." in key]:
        parts = [query.replace("query", role) for role in ("query", "key", "value")]
        if all(part in converted and converted[part].shape == converted[query].shape for part in parts):
            converted[query.replace("query", "qkv")] = torch.cat([converted.pop(part) for part in parts])
    return converted
