"""The model card of a trained bundle."""

from dataclasses import asdict

from microseg_monai.weights.model import PHANTOM_NOTICE, Description

_CARD = """\
# {network}

Trained with microseg-monai. For research only: this is not a medical device.
{notice}
| Setting | Value |
|---|---|
{rows}

{origin}
Measure accuracy on a test set with `microseg evaluate`.

```bash
microseg segment SCAN --model THIS_FOLDER --output results
```

A bundle's config is code: run only bundles that you trust.
"""
_TRAINED = """\
`configs/train.yaml` is the whole recipe. The weights are the last epoch's. A validation score is taken on
the validation part, at the network's resolution."""
_JOINED = "It averages its members, which are listed by their weights' hashes. Their own cards give their recipes."


def model_card(network: str, description: Description) -> str:
    settings = description.training | {f"sampling {key}": v for key, v in asdict(description.sampling).items()}
    shown = {key: f"{value:.4g}" if isinstance(value, float) else value for key, value in settings.items()}
    return _CARD.format(
        network=network,
        origin=_JOINED if "members" in description.training else _TRAINED,
        notice=f"\n**{PHANTOM_NOTICE}**\n" if description.trained_on_phantoms else "",
        rows="\n".join(f"| {key.replace('_', ' ')} | {value} |" for key, value in shown.items()),
    )
