"""The network that weighs a user's matches by attention, and gives each walk a request rate."""

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter, softmax

from cachebench_baselines.hazard.survival import ADDED_SPANS
from cachebench_tgn_ddpg.walks.sampling import MATCH_FEATURES, WALK_FEATURES

_FIRST_LOG_RATE, _MOST_LOG_RATE = -2, 4


class WalkNetwork(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.match, self.walk = nn.Linear(MATCH_FEATURES, width), nn.Linear(WALK_FEATURES, width, bias=False)
        self.attention = nn.Linear(width, 1)
        self.rate, self.rest = nn.Linear(width, ADDED_SPANS), nn.Linear(width, ADDED_SPANS)

    def forward(
        self, query: Tensor, of_matches: Tensor, match: Tensor, of_walks: Tensor, target: Tensor, sizes: tuple[int, int]
    ) -> tuple[Tensor, Tensor]:
        """Takes the fields of `Walks`, and the numbers of queries and of targets. Returns requests per plan, by span.

        The first result is for each target. The second is for each query: the requests that no walk explains.
        """
        queries, targets = sizes
        matches = self.match(of_matches)
        hidden = matches.relu()
        attention = softmax(self.attention(hidden), query, num_nodes=queries)
        walks = torch.addmm(matches.index_select(0, match), of_walks, self.walk.weight.T).relu_()
        rate = _rate(self.rate(walks)) * attention.index_select(0, match)
        counts = query.bincount(minlength=queries)
        empty = counts.cumsum(0) - counts
        return scatter(rate, target, dim_size=targets), _rate(self.rest(hidden.index_select(0, empty)))


def _rate(output: Tensor) -> Tensor:
    return (output + _FIRST_LOG_RATE).clamp(max=_MOST_LOG_RATE).exp()
