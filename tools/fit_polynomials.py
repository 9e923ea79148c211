#!/usr/bin/env python3
"""Prints the coefficients in runtime/formula/elementary.h. Needs NumPy and mpmath."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import mpmath
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

SAMPLES = 2000
ITERATIONS = 300


@dataclass(frozen=True)
class Problem:
    """Find P to minimize the largest `weight(x) * |P(variable(x)) - target(x)|`.

    The weight turns an error in P into the relative error of the function that uses it.
    """

    name: str
    terms: int
    interval: tuple[float, float]
    variable: Callable[[float], float]
    target: Callable[[float], float]
    weight: Callable[[float], float]


PROBLEMS = [
    Problem(
        name="expm1(x) = x + x^2 P(x)",
        terms=5,
        interval=(-math.log(2) / 2, math.log(2) / 2),
        variable=lambda x: x,
        target=lambda x: (math.expm1(x) - x) / x**2,
        weight=lambda x: x**2 / math.expm1(x),
    ),
    Problem(
        name="log(1 + x) = x + x^2 P(x)",
        terms=8,
        interval=(math.sqrt(0.5) - 1, math.sqrt(2) - 1),
        variable=lambda x: x,
        target=lambda x: (math.log1p(x) - x) / x**2,
        weight=lambda x: x**2 / math.log1p(x),
    ),
    Problem(
        name="erf(x) = x + x P(x^2)",
        terms=6,
        interval=(0, 1),
        variable=lambda x: x**2,
        target=lambda x: math.erf(x) / x - 1,
        weight=lambda x: x / math.erf(x),
    ),
    Problem(
        name="erf(x) = 1 - P(x - 1)^8",
        terms=7,
        interval=(1, 4),
        variable=lambda x: x - 1,
        target=lambda x: math.pow(math.erfc(x), 1 / 8),
        weight=lambda x: 8 * math.pow(math.erfc(x), 7 / 8) / math.erf(x),
    ),
    Problem(
        name="sin(x) = x + x^3 P(x^2)",
        terms=3,
        # A little past a quarter of pi, as the quadrant of a large argument may be off by one.
        interval=(0, 0.8),
        variable=lambda x: x**2,
        target=lambda x: (math.sin(x) - x) / x**3,
        weight=lambda x: x**3 / math.sin(x),
    ),
    Problem(
        name="cos(x) = 1 + x^2 P(x^2)",
        terms=4,
        interval=(0, 0.8),
        variable=lambda x: x**2,
        target=lambda x: -2 * (math.sin(x / 2) / x) ** 2,
        weight=lambda x: x**2 / math.cos(x),
    ),
]


def minimax(basis: Array, target: Array) -> Array:
    """Lawson's method: least squares, with ever more emphasis where the error is large."""
    emphasis = np.ones(len(target))
    for _ in range(ITERATIONS):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(basis * root[:, None], target * root, rcond=None)[0]
        emphasis *= np.abs(basis @ solution - target)
        emphasis /= emphasis.max()
    return np.asarray(solution, dtype=np.float64)


def fit(problem: Problem) -> tuple[list[np.float32], float]:
    """Returns the coefficients, lowest power first, and the error that they leave."""
    low, high = problem.interval
    nodes = np.cos((np.arange(SAMPLES) + 0.5) * math.pi / SAMPLES)
    points = (low + high) / 2 + (high - low) / 2 * nodes
    weight = np.array([problem.weight(x) for x in points])
    residual = weight * np.array([problem.target(x) for x in points])
    powers = np.vander([problem.variable(x) for x in points], problem.terms, increasing=True)
    basis = weight[:, None] * powers

    # Rounding one coefficient at a time lets the later ones make up for it.
    coefficients: list[np.float32] = []
    for power in range(problem.terms):
        coefficients.append(np.float32(minimax(basis[:, power:], residual)[0]))
        residual -= basis[:, power] * float(coefficients[-1])
    return coefficients, float(np.abs(residual).max())


def print_for_float64() -> None:
    """Chebyshev's interpolation is near enough the best, and mpmath has the digits for it."""
    mpmath.mp.dps = 50
    half_log_two, largest_ratio = mpmath.log(2) / 2, 3 - 2 * mpmath.sqrt(2)
    fits = {
        "expm1(x) = x + x^2 P(x)": mpmath.chebyfit(
            lambda x: (mpmath.expm1(x) - x) / x**2, [-half_log_two, half_log_two], 10
        ),
        "2 atanh(s) = 2 s + s^3 P(s^2)": mpmath.chebyfit(
            lambda z: (2 * mpmath.atanh(z**0.5) / z**0.5 - 2) / z, [0, largest_ratio**2], 7
        ),
    }
    for name, coefficients in fits.items():
        print(f"// {name}, in float64")
        print("{" + ", ".join(repr(float(value)) for value in reversed(coefficients)) + "}")


def main() -> None:
    print_for_float64()
    for problem in PROBLEMS:
        coefficients, error = fit(problem)
        print(f"// {problem.name}, relative error {error:.1e}")
        print("{" + ", ".join(f"{value!s}F" for value in coefficients) + "}")


if __name__ == "__main__":
    main()
