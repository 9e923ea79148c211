"""Writes `show_operators`, with a call of each generated function and method that was recorded."""

import re
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent.parent / "libtorch"))
from schemas import cpp_functions  # noqa: E402

RECORDING = HERE / "expected.txt"
RECORDED_CALL = re.compile(r"^(\S+) with sample (\d+) => ", re.MULTILINE)
LAMBDA = "[]([[maybe_unused]] Sample& sample)"
# By a part of the parameter's type. The first that fits counts.
SAMPLES = {
    "TensorList": "sample.tensors()",
    "TensorOptions": "torch::TensorOptions()",
    "Tensor": 'sample.tensor("{}")',
    "ScalarType": "torch::kDouble",
    "Scalar": "sample.scalar()",
    "MemoryFormat": "torch::MemoryFormat::Contiguous",
    "Generator": "std::optional<at::Generator>()",
    "IntArrayRef": 'sample.integers("{}")',
    "<double>": "std::optional<at::ArrayRef<double>>()",
    "int64_t": 'Sample::integer("{}")',
    "double": "0.25",
    "bool": "false",
    "string_view": 'Sample::text("{}")',
}
# These leave their elements undefined, or toss coins that depend on how libtorch was built.
UNDEFINED = re.compile(r"empty|resize|bernoulli(\.p|_\.$)")
# For these, libtorch takes a sample that makes no sense, or has a choice of signs or of what to
# leave out. tensors.cpp calls them instead.
PARTICULAR = re.compile(
    r"::(svd|linalg_(svd|eigh|cholesky_ex|matrix_norm)|embedding_bag|lstm|fake_quantize_per_\w+)\."
)


def statement(function, as_method):
    """The arguments are made first, since C++ may evaluate those of a call in any order."""
    given = [each for each in function.parameters if each.default is None]
    making = "".join(
        f"const auto given_{each.name} = "
        + next(text for part, text in SAMPLES.items() if part in each.type).format(each.name)
        + "; "
        for each in given
    )
    arguments = [f"given_{each.name}" for each in given if not as_method or each.name != "self"]
    call = f"{'given_self.' if as_method else 'torch::'}{function.name}({', '.join(arguments)})"
    if function.result == "void":
        return f'{making}{call}; return text_of("done");'
    shown = f"{call}.sizes().vec()" if UNDEFINED.search(function.operator) else call
    return f"{making}return text_of({shown});"


def all_calls(command):
    """Gives a statement for each label."""
    calls = {}
    for function in cpp_functions(command):
        if PARTICULAR.search(function.operator):
            continue
        label = f"{function.name}.{function.overload}".rstrip(".")
        if not function.is_in_place:
            calls[f"torch::{label}"] = statement(function, False)
        if function.is_method:
            calls[f"Tensor::{label}"] = statement(function, True)
    return calls


def source(calls, samples):
    """The call of the first label is on line 3, and each further one on the next."""
    lines = [
        f'show_call("{label}", {number}, {LAMBDA} {{ {calls[label]} }});\n'
        for label, number in samples.items()
    ]
    return f'#include "tests/libtorch/samples.h"\nvoid show_operators() {{\n{"".join(lines)}}}\n'


if __name__ == "__main__":
    command, output = map(Path, sys.argv[1:])
    output.write_text(
        source(all_calls(command), dict(RECORDED_CALL.findall(RECORDING.read_text())))
    )
