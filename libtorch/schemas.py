"""Reads relight's schemas, and tells which of them become C++ functions, with what signatures."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, groupby
from pathlib import Path

PARAMETER_TYPES = {
    "Tensor": "const Tensor&",
    "Tensor?": "const std::optional<Tensor>&",
    "Tensor[]": "TensorList",
    "Scalar": "const Scalar&",
    "Scalar?": "const std::optional<Scalar>&",
    "int": "int64_t",
    "int?": "std::optional<int64_t>",
    "int[]": "IntArrayRef",
    "int[]?": "OptionalIntArrayRef",
    "float": "double",
    "float?": "std::optional<double>",
    "float[]": "ArrayRef<double>",
    "float[]?": "OptionalArrayRef<double>",
    "bool": "bool",
    "bool?": "std::optional<bool>",
    "str": "std::string_view",
    "str?": "std::optional<std::string_view>",
}
# A schema has ints for these, and only their names tell.
ENUMS = {"dtype": "ScalarType", "out_dtype": "ScalarType", "memory_format": "MemoryFormat"}
RESULT_TYPES = {
    "Tensor": "Tensor",
    "Tensor[]": "std::vector<Tensor>",
    "Scalar": "Scalar",
    "int": "int64_t",
    "float": "double",
    "bool": "bool",
}
# In C++, one `TensorOptions` stands for these four.
OPTIONS = ["dtype", "layout", "device", "pin_memory"]

# The headers have these themselves.
WRITTEN_BY_HAND = {
    *("backward", "contiguous", "cpu", "cuda", "dim", "element_size", "grad", "index", "index_put"),
    *("item", "numel", "requires_grad", "size", "stride", "tensor", "to"),
}
# These are TorchScript's own, and would take calls that mean something else in C++.
SCRIPT_ONLY = re.compile(
    r"([A-Z]\w*|len|list|str|as_tensor|result_type)\..*|.*(hacked_twin|out)|copy_\.(int|float)"
)
# PyTorch keeps these for its own use. They turn up in traces, and not in hosts.
INTERNAL = re.compile(r"_(?!_i?(and|or|xor|[lr]shift)__)\w+|native_\w+|sym_\w+|\w+_backward_?")
ALIAS_MARK = re.compile(r"\([a-z*]!?\)")
# A comma that is not within a default's brackets or quotes.
COMMA = re.compile(r", (?=[^\[\]]*(?:\[|$))(?![^ ]*\")")


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    default: str | None = None


@dataclass(frozen=True)
class Function:
    name: str
    overload: str
    parameters: tuple[Parameter, ...]
    result: str
    is_in_place: bool

    @property
    def operator(self) -> str:
        return f"aten::{self.name}.{self.overload}"

    @property
    def is_method(self) -> bool:
        return Parameter("self", "const Tensor&") in self.parameters

    def types_of_call(self, count: int) -> list[str] | None:
        """Gives None unless it can be called with that many arguments."""
        rest = self.parameters[count:]
        if count > len(self.parameters) or any(each.default is None for each in rest):
            return None
        return [each.type for each in self.parameters[:count]]

    def requiring(self, count: int) -> "Function":
        first = tuple(replace(each, default=None) for each in self.parameters[:count])
        return replace(self, parameters=first + self.parameters[count:])


def cpp_parameter(text: str) -> Parameter:
    """Raises KeyError for a type that C++ lacks."""
    declaration, _, default = text.partition("=")
    kind, name = ALIAS_MARK.sub("", declaration).rsplit(" ", 1)
    literal = {"None": "{}", "True": "true", "False": "false"}.get(default, default)
    literal = literal.replace("[", "{").replace("]", "}")
    if name in ENUMS and kind.startswith("int"):
        literal = f"{ENUMS[name]}({literal})" if literal.isdigit() else literal
        cpp_type = PARAMETER_TYPES[kind].replace("int64_t", ENUMS[name])
    elif name == "generator":
        cpp_type = "std::optional<Generator>"
    elif name == "device":
        cpp_type = {"Device?": "std::optional<Device>"}[kind]
    else:
        cpp_type = PARAMETER_TYPES[kind]
    return Parameter(name, cpp_type, literal or None)


def with_options(parameters: list[Parameter]) -> list[Parameter]:
    for start, first in enumerate(parameters):
        if [each.name for each in parameters[start : start + len(OPTIONS)]] == OPTIONS:
            options = Parameter("options", "TensorOptions", first.default)
            return [*parameters[:start], options, *parameters[start + len(OPTIONS) :]]
    return parameters


def cpp_result(text: str) -> str:
    items = COMMA.split(ALIAS_MARK.sub("", text).strip("()"))
    types = [RESULT_TYPES[item.split(" ")[0]] for item in items if item]
    return f"std::tuple<{', '.join(types)}>" if len(types) > 1 else "".join(types) or "void"


def cpp_function(schema: str) -> Function | None:
    match = re.fullmatch(r"aten::(\w+)\.?(\w*)\((.*)\) -> (.*)", schema)
    if match is None or "Tensor" not in match[3] + match[4]:
        return None
    name, overload, arguments, results = match.groups()
    if name.removesuffix("_") in WRITTEN_BY_HAND or SCRIPT_ONLY.fullmatch(f"{name}.{overload}"):
        return None
    is_in_place = arguments.startswith("Tensor(a!) self") and results.startswith("Tensor(a!)")
    if INTERNAL.fullmatch(name) or ("!" in results and not is_in_place):
        return None
    try:
        parameters = [cpp_parameter(each) for each in COMMA.split(arguments) if each != "*"]
        result = cpp_result(results)
    except (KeyError, ValueError):
        return None
    function = Function(name, overload, tuple(with_options(parameters)), result, is_in_place)
    # C++ allows defaults only at the end.
    required = [index + 1 for index, each in enumerate(function.parameters) if not each.default]
    return function.requiring(max(required, default=0))


def without_ambiguities(overloads: list[Function]) -> Iterator[Function]:
    """Takes defaults from overloads until no call fits two of them."""
    dropped = set()
    for first, second in combinations(range(len(overloads)), 2):
        for count in range(len(overloads[first].parameters) + 1):
            types = overloads[first].types_of_call(count)
            if types is None or types != overloads[second].types_of_call(count):
                continue
            longer = [each for each in (first, second) if len(overloads[each].parameters) > count]
            if longer:
                overloads[longer[0]] = overloads[longer[0]].requiring(count + 1)
            else:
                dropped.add(second)
    return (each for index, each in enumerate(overloads) if index not in dropped)


def cpp_functions(command: Path) -> list[Function]:
    listing = subprocess.run([command, "operators"], check=True, stdout=subprocess.PIPE, text=True)
    functions = filter(None, map(cpp_function, listing.stdout.splitlines()))
    by_name = groupby(functions, lambda function: function.name)
    return [each for _, overloads in by_name for each in without_ambiguities(list(overloads))]
