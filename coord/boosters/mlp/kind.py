"""What a network can do."""

from coord.boosters.dimensions import Spaces, choice, number
from coord.boosters.kinds import Gpu, Kind, Memory, OptionalMember, always
from coord.boosters.mlp import pace
from coord.boosters.mlp.parameters import ACTIVATIONS, DEFAULTS
from coord.boosters.objectives import Objectives
from coord.boosters.parameters import Parameters
from coord.schema import Config, DataPlan

_SPACE = {
    "units": number(48, 384),
    "layers": number(1, 3, log=False),
    "heads": choice(1, 4, 8),
    "activation": choice(*ACTIVATIONS),
    "ramps": choice(16, 6, 40, 0),
    "frequency": choice(0.0, 0.1, 0.3, 0.6),
    "step_size": number(0.001, 0.012),
    "weight_decay": number(0.005, 0.5),
    "gate_penalty": number(0.0003, 0.05),
    "dropout": choice(0.0, 0.1, 0.25),
}
_STARTS: list[Config] = [{}, {"ramps": 0, "frequency": 0.3, "activation": "silu"}, {"heads": 8}]


def _fit_seconds(data: DataPlan, params: Config) -> float:
    return pace.fit_seconds(data, DEFAULTS | params)


def _row_nanoseconds(data: DataPlan, params: Config, rounds: int) -> float:
    return pace.row_nanoseconds(data, DEFAULTS | params)


KIND = Kind(
    model_file="model.npz",
    objectives=Objectives(
        by_task={
            "regression": ("regression",),
            "binary": ("binary",),
            "multiclass": ("multiclass",),
        }
    ),
    spaces=Spaces(
        plain=lambda fixed: dict(_SPACE),
        middle=DEFAULTS,
        plain_portfolio=[DEFAULTS | start for start in _STARTS],
        portfolio=lambda rows: _STARTS,
        growth={"weight_decay": -0.4},
    ),
    parameters=Parameters(patience=pace.PATIENCE),
    memory=Memory(per_cell=24, per_batched_cell=4, per_tight_cell=4),
    row_nanoseconds=_row_nanoseconds,
    library="torch",
    extra="nets",
    predicts_without_library=True,
    optional=OptionalMember(
        fit_seconds=_fit_seconds,
        import_seconds=2.5,
        import_bytes=300e6,
        gain="neural networks, which lower the loss on some tables",
    ),
    takes_categories=True,
    takes_missing=True,
    takes_margins=True,
    takes_batches=True,
    can_resume=always,
    can_cut=always,
    gpu=Gpu(installation="Install a CUDA build of PyTorch.", faster_from_rows=0),
    explains=True,
    has_graph=True,
)
