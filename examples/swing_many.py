"""Swings a thousand pendulums up at once, with the controller on NumPy arrays."""

from pathlib import Path

import numpy

import relight


def main() -> None:
    policy = relight.load(Path(__file__).parent / "models/swing_up.pt")
    policy.set("most_torque", 4.0)

    states = numpy.zeros((1000, 2), numpy.float32)
    angles, speeds = states.T
    angles[:] = numpy.linspace(-3, 3, 1000)
    policy.warm_up("forward", states)
    for _ in range(2000):
        speeds += 0.005 * (9.81 * numpy.sin(angles) + policy(states)[:, 0])
        angles += 0.005 * speeds

    upright = int((numpy.cos(angles) > 0.999).sum())
    interpreted = policy.statistics()["interpreted_calls"]
    print(f"{upright} of 1000 stand upright; {interpreted} calls were interpreted")
    raise SystemExit(upright < 1000)


if __name__ == "__main__":
    main()
