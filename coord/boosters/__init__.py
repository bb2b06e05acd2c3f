"""The kinds of member that a model is made of. The rest of coord asks for one by its name.

Each kind is a folder here, and a line in coord/schema/booster_names.py. kinds.py is what a folder
declares, and protocol.py what its modules provide.
"""

from coord.boosters import folds, openmp
from coord.boosters.dimensions import RATE
from coord.boosters.fitting import (
    bin,
    bin_batches,
    check_binnable,
    load,
    row_bytes,
    scaling_of,
    start,
)
from coord.boosters.folders import (
    distributed,
    import_library,
    installation,
    installed,
    kind,
    libraries,
    module,
    require,
    requirement,
    script,
    spaces,
    versions,
)
from coord.boosters.jobs import (
    class_weights,
    for_job,
    implied,
    job_seed,
    patience,
    predicts_exactly,
    probe_gpu,
    refit_seed,
    refused_on_actors,
    seed,
)
from coord.boosters.meanings import METRICS, aim_of, link_of, objective_problem, task_of
from coord.boosters.parts import (
    compiled,
    contributions,
    explained,
    head,
    in_graph,
    trees,
    trees_for_engine,
)
from coord.boosters.probing import brief
from coord.boosters.protocol import Fit, Fitted, Model
from coord.schema import BOOSTERS, BoosterName

MODEL_FILES: dict[BoosterName, str] = {name: kind(name).model_file for name in BOOSTERS}
# Every installation has these kinds.
CORE: tuple[BoosterName, ...] = tuple(name for name in BOOSTERS if kind(name).extra is None)
