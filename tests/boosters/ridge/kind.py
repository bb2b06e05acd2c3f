"""What a ridge regression can do."""

from coord.boosters.dimensions import RATE, Spaces, number
from coord.boosters.kinds import Kind, always
from coord.boosters.objectives import Objectives

KIND = Kind(
    model_file="model.npz",
    objectives=Objectives(by_task={"regression": ("squared",)}),
    spaces=Spaces(
        plain=lambda fixed: {RATE: number(0.05, 0.3), "penalty": number(0.001, 1)},
        middle={"penalty": 0.001},
    ),
    can_cut=always,
)
