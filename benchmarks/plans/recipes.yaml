# The two recipes on one network. The paper's gets more epochs, so that it trains for at least as long.
reference: paper
variants:
  paper:
    title: The paper's recipe
    network: lite
    recipe: paper
    settings: {epochs: 48}
  tuned:
    title: The tuned recipe
    network: lite
    settings: {epochs: 40}
