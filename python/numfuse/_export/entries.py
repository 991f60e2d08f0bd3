"""The C that joins a library's entry points to its programs, as standalone/library.h describes."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .interfaces import c_parameters
from .programs import RESULT_SIZE, Function, Variant
from .signatures import Parameter, Polynomial

_CODES = {RESULT_SIZE: "NF_RESULT_SIZE", "IndexError": "NF_INDEX", "MemoryError": "NF_MEMORY"}


def _string(text: str) -> str:
    letters = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return f'"{"".join(letters)}"'


def _list(kind: str, items: Iterable[Any]) -> str:
    """C has no empty arrays, so each ends with an item that is not used."""
    last = "{0}" if kind.startswith("struct") else "0"
    return f"({kind} const[]){{{''.join(f'{item}, ' for item in items)}{last}}}"


def _polynomials(polynomials: list[Polynomial]) -> str:
    numbers = []
    for terms in polynomials:
        numbers.append(len(terms))
        for coefficient, words in terms:
            numbers += [coefficient, len(words), *words]
    return _list("int64_t", numbers)


def _failure(exception: str, message: str, file: str, line: int) -> str:
    place = os.path.basename(file).replace("{", "{{").replace("}", "}}")
    text = f"{exception}: {message} ({place}, line {line})"
    return f"{{{_CODES.get(exception, 'NF_VALUE')}, {_string(text)}}}"


def loop_of(routine: Any) -> str:
    _, name, _, _, operands = routine
    return f"numfuse_loop_{name.removeprefix('stable ')}_{operands[0][0].name}"


class Writer:
    """Constants go in files of their own in `folder`, for the assembler to include."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._constants: dict[bytes, str] = {}

    def _constant(self, value: Any) -> str:
        name = self._constants.setdefault(
            value.tobytes(), f"numfuse_constant_{len(self._constants)}"
        )
        return f'{{"", {name}, {value.itemsize}, 1, 0, 1, (const int64_t[]){{{value.size}}}}}'

    def _variant(self, variant: Variant, parameters: list[Parameter], constants: list[str]) -> str:
        inputs = []
        for word, source, part in variant.inputs:
            if isinstance(source, Parameter):
                number = parameters.index(source)
            elif source is None:
                number = len(parameters)
            else:
                constants.append(self._constant(source))
                number = len(parameters) + len(constants)
            inputs.append(f"{{{word}, {number}, {part}}}")
        texts = map(_string, variant.limits())
        fields = (
            variant.compiled["symbol"],
            variant.word_count,
            len(inputs),
            _list("struct nf_input", inputs),
            len(variant.guards),
            _polynomials(variant.guards),
            _list("const char*", texts),
            "0" if variant.result_extents is None else _polynomials(variant.result_extents),
            _list("struct nf_failure", (_failure(*one) for one in variant.compiled["failures"])),
        )
        return "\n  {" + ",\n   ".join(map(str, fields)) + "}"

    def _function(self, function: Function) -> str:
        signature = function.signature
        parameters, table = signature.everything, f"numfuse_function_{signature.name}"
        constants: list[str] = []
        variants = [self._variant(one, parameters, constants) for one in function.variants]
        arguments = [
            f'{{"{one.name}", {"&" * one.is_by_value}p_{one.name}, {one.dtype.itemsize}, '
            f"{one.dtype.alignment}, {int(one.is_written)}, {len(one.extents)}, "
            f"{_list('int64_t', (f'p_{extent}' for extent in one.extents))}}}"
            for one in parameters
        ]
        extents = sum(len(one.extents) for one in signature.results)
        arguments += [
            f'{{"", numfuse_extents, 8, 8, 1, 1, (const int64_t[]){{{extents}}}}}',
            *constants,
        ]
        programs = "".join(f"void {one.compiled['symbol']}(void*);\n" for one in function.variants)
        return f"""{programs}static const struct nf_function {table} = {{
  {len(variants)}, {_list("struct nf_variant", variants)},
  {len(arguments)}, {len(signature.parameters)}, {len(parameters)}}};
int {signature.name}({c_parameters(signature, "p_")}) {{
  return numfuse_call(&numfuse_library, &{table},
                      {_list("struct nf_argument", arguments)}, numfuse_message);
}}
"""

    def source(
        self, name: str, functions: list[Function], routines: list[Any], description: str
    ) -> str:
        bodies = [self._function(one) for one in functions]
        lines = [f'#include "{name}.h"', '#include "numfuse-library.h"']
        for contents, constant in self._constants.items():
            (self._folder / constant).write_bytes(contents)
            assembly = (
                f'.pushsection .rodata\n.balign 64\n{constant}: .incbin "{constant}"\n.popsection'
            )
            lines.append(f"__asm__({_string(assembly)});")
            lines.append(f'extern const char {constant}[] __attribute__((visibility("hidden")));')
        rows = []
        for routine in routines:
            _, _, kind, cost, operands = routine
            numbers = [n for _, dtype, core in operands for n in (dtype, len(core), *core)]
            lines.append(
                f"void {loop_of(routine)}(char**, const intptr_t*, const intptr_t*, void*);"
            )
            rows.append(
                f"{{{loop_of(routine)}, {kind}, {cost}, {len(operands)}, {_list('int', numbers)}}}"
            )
        features = functions[0].variants[0].compiled["features"]
        extents = max(sum(len(r.extents) for r in one.signature.results) for one in functions)
        lines.append(f"""static const struct nf_library numfuse_library = {{
  {features}u, {len(rows)}, {_list("struct nf_routine", rows)}}};
static thread_local char numfuse_message[NF_MESSAGE_BYTES];
static thread_local int64_t numfuse_extents[{extents + 1}];
const char* {name}_error(void) {{ return numfuse_message; }}
const int64_t* {name}_result_extents(void) {{ return numfuse_extents; }}
const char* {name}_description(void) {{ return {_string(description)}; }}
""")
        return "\n".join([*lines, *bodies])
