"""Training before a scored run, weights files, and the check that no request trained on is also scored."""

from cachebench.experiments.training.episodes import Training, check_training
from cachebench.experiments.training.files import SavedWeights, read_weights

__all__ = ["SavedWeights", "Training", "check_training", "read_weights"]
