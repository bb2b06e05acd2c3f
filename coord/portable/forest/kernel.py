"""Compile the kernels for this processor, once in a process. That needs only llvmlite."""

import ctypes
import threading
from functools import cache
from importlib import resources
from typing import Any

_ADDRESS, _COUNT = ctypes.c_void_p, ctypes.c_int64
# By a function's name: the files that it needs, and its arguments.
_FUNCTIONS = {
    "predict": (["kernel.ll"], [_ADDRESS] * 2 + [_COUNT] * 2 + [_ADDRESS] * 2),
    "explain": (["kernel.ll", "shapley.ll"], [_ADDRESS] * 3 + [_COUNT] * 2 + [_ADDRESS] * 3),
}

_compiling = threading.Lock()


def function(name: str) -> Any:
    """Return `predict` or `explain`. Other threads can run while it does."""
    with _compiling:
        return _compiled(name)[0]


@cache
def _compiled(name: str) -> tuple[Any, Any]:
    """Return the function, and the engine that owns its code."""
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_default_triple()
    features = llvm.get_host_cpu_features().flatten()
    machine = target.create_target_machine(llvm.get_host_cpu_name(), features, jit=True)

    files, arguments = _FUNCTIONS[name]
    source = "".join((resources.files(__package__) / file).read_text() for file in files)
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_instruction_combine_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))

    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return ctypes.CFUNCTYPE(None, *arguments)(engine.get_function_address(name)), engine
