import torch
from torch import Tensor


def forward(positions: Tensor) -> Tensor:
    """The energy of a cluster of atoms: a Morse bond for each pair, weakened by crowding."""
    pairs = torch.triu_indices(len(positions), len(positions), 1)
    lengths = (positions[pairs[0]] - positions[pairs[1]]).norm(2, 1)
    decay = torch.exp(-2 * (lengths - 1))
    crowding = positions.new_zeros(len(positions))
    crowding = crowding.index_add(0, pairs[0], decay).index_add(0, pairs[1], decay)
    return (decay * decay - 2 * decay).sum() + 0.05 * crowding.square().sum()
