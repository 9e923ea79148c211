def forward(x, i: int, j: int):
    return x[i, j]


def clear_first_row(x, clears: bool, factor: float):
    if clears:
        x[0] = 0
    return float(x.sum()) * factor, len(x)


def sums(x):
    return x.square().sum([0, 1]), x.sum([1, 2])
