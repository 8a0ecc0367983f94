"""Training before a scored run, weights in files, and the rule that nothing trained on is scored."""

from cachebench.experiments.training.episodes import Training, check_training
from cachebench.experiments.training.files import SavedWeights, read_weights

__all__ = ["SavedWeights", "Training", "check_training", "read_weights"]
