"""Writes libtorch's functions and tensor methods, from the schemas of the built command."""

import argparse
from pathlib import Path

from schemas import Function, Parameter, cpp_functions

NOTICE = "// libtorch/write_functions.py has written this from relight's schemas.\n"


def declaration(parameter: Parameter) -> str:
    default = f" = {parameter.default}" if parameter.default else ""
    return f"{parameter.type} {parameter.name}{default}"


def argument(parameter: Parameter, has_options: bool) -> str:
    if parameter.type == "TensorOptions":
        return "options.scalar_type_opt(), {}, options.device_opt(), {}"
    if parameter.name == "memory_format" and has_options:
        return "memory_format ? memory_format : options.memory_format_opt()"
    return parameter.name


def body(function: Function, receiver: str) -> str:
    """`receiver` is the expression for the parameter `self`."""
    has_options = any(each.type == "TensorOptions" for each in function.parameters)
    arguments = ", ".join(
        receiver if each.name == "self" else argument(each, has_options)
        for each in function.parameters
    )
    call = f'"{function.operator}", {{{arguments}}}'
    if function.is_in_place:
        return f"relight::libtorch::call({call}); return const_cast<Tensor&>({receiver});"
    if function.result == "void":
        return f"relight::libtorch::call({call});"
    if has_options:
        return f"return relight::libtorch::create(options, {call});"
    return f"return relight::libtorch::call_for<{function.result}>({call});"


def definition(function: Function, as_method: bool) -> str:
    result = "Tensor&" if function.is_in_place else function.result
    parameters = [each for each in function.parameters if not as_method or each.name != "self"]
    signature = f"{result} {function.name}({', '.join(map(declaration, parameters))})"
    if as_method:
        return f"{signature} const {{ {body(function, '*this')} }}\n"
    return f"inline {signature} {{ {body(function, 'self')} }}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=Path, help="the built relight")
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()

    functions = cpp_functions(options.command)
    files = {
        "methods.inc": [definition(each, True) for each in functions if each.is_method],
        "functions.inc": [definition(each, False) for each in functions if not each.is_in_place],
    }
    options.folder.mkdir(parents=True, exist_ok=True)
    for name, definitions in files.items():
        (options.folder / name).write_text(NOTICE + "".join(definitions), encoding="utf-8")


if __name__ == "__main__":
    main()
