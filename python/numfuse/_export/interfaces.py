"""The C header and the Fortran module of a library."""

import textwrap

from .signatures import ERRORS, TYPES, Parameter, Signature

_RULES = """An array is a pointer to its elements in C order, followed by its extents. The results
come last, in memory that the caller gives. No array that is written may overlap another. A
function returns 0 or an error code, and may be called from several threads at once."""


def c_parameters(signature: Signature, prefix: str = "") -> str:
    parts = []
    for one in signature.everything:
        kind = TYPES[one.dtype.name][0]
        if not one.is_by_value:
            kind = f"{'' if one.is_written else 'const '}{kind}*"
        own = [f"{kind} {prefix}{one.name}", *(f"int64_t {prefix}{n}" for n in one.extents)]
        parts.append(", ".join(own))
    return ",".join(f"\n    {part}" for part in parts) or "void"


def _describe(one: Parameter, is_result: bool) -> str:
    role = "a result" if is_result else "read and written" if one.is_written else "read"
    if not (is_result and one.extents):
        return f"{one.name}: {one.dtype}, {role}"
    shape = ", ".join(one.formulas) if one.formulas else "which the call works out"
    return f"{one.name}: {one.dtype}, {role}, with the extents {shape}"


def _notes(signature: Signature) -> list[str]:
    lines = [*signature.doc.splitlines(), ""] if signature.doc else []
    lines += (_describe(one, False) for one in signature.parameters)
    lines += (_describe(one, True) for one in signature.results)
    lines += (f"It needs {limit}." for limit in signature.limits)
    return ["".join(c if c.isprintable() else " " for c in line) for line in lines]


def _c_comment(lines: list[str]) -> str:
    text = "\n".join(lines).strip().replace("*/", "* /").replace("/*", "/ *").replace("??/", "? ?/")
    return f"/* {textwrap.indent(text, '   ').lstrip()} */"


def header(name: str, signatures: list[Signature], libraries: list[str]) -> str:
    upper = name.upper()
    codes = "\n".join(
        f"  {upper}_ERROR_{code} = {number}, /* {meaning} */"
        for number, (code, meaning) in enumerate(ERRORS.items(), 1)
    )
    functions = "\n\n".join(
        f"{_c_comment(_notes(one))}\nint {one.name}({c_parameters(one)});" for one in signatures
    )
    start = [f"lib{name}, written by numfuse.", "", *_RULES.splitlines(), ""]
    start.append(f"Link with -l{name}, and after the static library with {' '.join(libraries)}.")
    return f"""{_c_comment(start)}
#ifndef NUMFUSE_{upper}_H
#define NUMFUSE_{upper}_H

#include <stdbool.h>
#include <stdint.h>

#ifndef NUMFUSE_COMPLEX
#define NUMFUSE_COMPLEX
#ifdef __cplusplus
#include <complex>
typedef std::complex<float> numfuse_complex64;
typedef std::complex<double> numfuse_complex128;
#else
typedef float _Complex numfuse_complex64;
typedef double _Complex numfuse_complex128;
#endif
#endif

#ifdef __cplusplus
extern "C" {{
#endif

enum {{
{codes}
  {upper}_OK = 0
}};

/* What was wrong with this thread's latest call. */
const char* {name}_error(void);

/* After {upper}_ERROR_RESULT_SIZE: the right extents of all the results, one after another. */
const int64_t* {name}_result_extents(void);

{functions}

#ifdef __cplusplus
}}
#endif

#endif
"""


def _continued(items: list[str], indent: str) -> str:
    return f", &\n{indent}".join(items)


def _fortran_function(signature: Signature) -> list[str]:
    names = [name for one in signature.everything for name in (one.name, *one.extents)]
    lines = [f"! {part}" for line in _notes(signature) for part in textwrap.wrap(line, 100)]
    lines.append(f"integer(c_int) function {signature.name}( &\n    {_continued(names, '    ')}) &")
    lines += [f'    bind(c, name="{signature.name}")', "  import"]
    for number, one in enumerate(signature.everything):
        lines += (f"  integer(c_int64_t), value :: {extent}" for extent in one.extents)
        intent = (
            "out" if number >= len(signature.parameters) else "inout" if one.is_written else "in"
        )
        passing = "value" if one.is_by_value else f"intent({intent})"
        shape = f"({_continued(one.extents[::-1], '      ')})" if one.extents else ""
        if len(one.name + "".join(one.extents)) < 40:
            shape = shape.replace("&\n      ", "")
        lines.append(f"  {TYPES[one.dtype.name][1]}, {passing} :: {one.name}{shape}")
    return [*lines, "end function"]


def fortran_module(name: str, signatures: list[Signature]) -> str:
    codes = "\n".join(
        f"  ! {meaning}\n  integer(c_int), parameter :: {name}_error_{code.lower()} = {number}"
        for number, (code, meaning) in enumerate(ERRORS.items(), 1)
    )
    functions = "\n\n".join("\n".join(_fortran_function(one)) for one in signatures)
    return f"""! The interface of lib{name}, written by numfuse. {name}.h has the rules.
! An array's axes are in the opposite order here, and its extents are passed in C's.
module {name}_library
  use, intrinsic :: iso_c_binding
  implicit none

{codes}

  interface
{textwrap.indent(functions, "    ")}

    ! Points to the right extents of all the results, after an error in those.
    type(c_ptr) function {name}_result_extents() &
        bind(c, name="{name}_result_extents")
      import
    end function
  end interface

contains

  ! What was wrong with this thread's latest call.
  function {name}_message() result(numfuse_text)
    character(:), allocatable :: numfuse_text
    character(kind=c_char), pointer :: numfuse_letters(:)
    interface
      type(c_ptr) function numfuse_address() &
          bind(c, name="{name}_error")
        import
      end function
    end interface
    call c_f_pointer(numfuse_address(), numfuse_letters, [1024])
    numfuse_text = repeat(" ", findloc(numfuse_letters, c_null_char, 1) - 1)
    numfuse_text = transfer(numfuse_letters(:len(numfuse_text)), numfuse_text)
  end function
end module
"""
