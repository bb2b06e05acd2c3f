"""Compile kernel.ll for this processor, once in a process. That needs no compiler but llvmlite."""

import ctypes
import threading
from functools import cache
from importlib import resources
from typing import Any

_ADDRESS, _COUNT = ctypes.c_void_p, ctypes.c_int64
_Predict = ctypes.CFUNCTYPE(None, _ADDRESS, _ADDRESS, _COUNT, _COUNT, _ADDRESS, _ADDRESS)

_compiling = threading.Lock()


def predict_function() -> Any:
    """Return the kernel's `predict`. Other threads can run while it does."""
    with _compiling:
        return _compiled()[0]


@cache
def _compiled() -> tuple[Any, Any]:
    """Return the function, and the engine that owns its code."""
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_default_triple()
    features = llvm.get_host_cpu_features().flatten()
    machine = target.create_target_machine(llvm.get_host_cpu_name(), features, jit=True)

    source = (resources.files(__package__) / "kernel.ll").read_text()
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_instruction_combine_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))

    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return _Predict(engine.get_function_address("predict")), engine
