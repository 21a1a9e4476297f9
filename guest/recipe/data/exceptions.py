"""Usage: exceptions.py MODULE NAMES

Turns a module's exception instructions, which C++ and longjmp compile to, into ordinary ones.

A throw stores the exception in memory and returns. Code that follows a call looks whether one is
stored, and then goes to its handler or returns too. So the host needs no support for exceptions,
and its limits hold while one unwinds.

Only a call that may throw is followed by such code, and so the interpreter itself has none. A call
through a pointer may throw if it is in C++, has a handler, or is in a function listed in NAMES.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import wasm

_BLOCK, _LOOP, _IF, _THROW, _THROW_REF, _END = 0x02, 0x03, 0x04, 0x08, 0x0A, 0x0B
_BR, _BR_TABLE, _RETURN, _CALL, _CALL_INDIRECT = 0x0C, 0x0E, 0x0F, 0x10, 0x11
_TRY_TABLE, _LOCAL_GET, _LOCAL_SET, _I64_CONST, _REF_NULL = 0x1F, 0x20, 0x21, 0x42, 0xD0
_I64_EQ, _I64_NE, _I64_AND, _I64_OR, _I64_SHR_U = 0x51, 0x52, 0x83, 0x84, 0x88
_EMPTY, _EXNREF, _I64 = b"\x40", b"\x69", b"\x7e"
_ZEROS = {0x7F: b"\x41\0", 0x7E: b"\x42\0", 0x7D: b"\x43" + bytes(4), 0x7C: b"\x44" + bytes(8)}
_FUNCTION_NAMES = 1

# An exception is 64 bits: its tag plus one, and then the pointer that was thrown. The one in flight
# is at address 16, which is the far end of the C stack that the module starts with.
_ADDRESS, _LOAD, _STORE = b"\x42\x10", b"\x29\3\0", b"\x37\3\0"

# A run of instructions that have nothing to do with calls, blocks or exceptions.
_ORDINARY = re.compile(
    rb"""(?: [\x00\x01\x05\x0f\x1a\x1b\x45-\xc4] | [\x0c\x0d\x20-\x24\x3f-\x42] LEB
        | [\x28-\x3e] LEB LEB | \x43.{4} | \x44.{8}
        | \xfc[\x00-\x07] | \xfc\x0a.. | \xfc\x0b. )*+""".replace(
        b"LEB", rb"[\x80-\xff]*[\x00-\x7f]"
    ),
    re.VERBOSE | re.DOTALL,
)


@dataclass
class Handler:
    tag: int | None  # None catches every exception
    takes_reference: bool
    label: int


@dataclass
class Instruction:
    opcode: int
    start: int
    end: int = 0
    index: int = 0  # of the function that is called, or the tag that is thrown
    block_type: bytes = b""
    handlers: tuple[Handler, ...] = ()


def _op(opcode: int, operand: int | None = None) -> bytes:
    return bytes([opcode]) + (b"" if operand is None else wasm.unsigned(operand))


def _constant(value: int) -> bytes:
    return _op(_I64_CONST) + wasm.signed(value)


def _read_handler(code: wasm.Reader) -> Handler:
    catches_all, takes_reference = divmod(code.byte(), 2)
    tag = None if catches_all else code.number()
    return Handler(tag, bool(takes_reference), code.number())


def _read_instruction(code: wasm.Reader) -> Instruction:
    found = Instruction(start=code.at, opcode=code.byte())
    if found.opcode in (_BLOCK, _LOOP, _IF, _TRY_TABLE):
        code.number()
        block_type = code.data[found.start + 1 : code.at]
        found.block_type = _I64 if block_type == _EXNREF else block_type
        if found.opcode == _TRY_TABLE:
            found.handlers = tuple(_read_handler(code) for _ in code.items())
    elif found.opcode in (_CALL, _THROW, _REF_NULL):
        found.index = code.number()
    elif found.opcode == _CALL_INDIRECT:
        code.number()  # the type
        code.number()  # the table
    elif found.opcode == _BR_TABLE:
        for _ in range(code.number() + 1):
            code.number()
    elif found.opcode not in (_END, _THROW_REF):
        raise ValueError(f"unknown opcode {found.opcode:#x}")
    found.end = code.at
    return found


class Function:
    def __init__(self, body: bytes, signature: wasm.Signature, has_throwing_pointers: bool) -> None:
        reader = wasm.Reader(body)
        self.locals = [(reader.number(), reader.take(1)) for _ in reader.items()]
        self.code = body[reader.at :]
        self.signature = signature
        # The lowered function has one more local, for an exception.
        self.scratch = len(signature.parameters) + sum(count for count, _ in self.locals)

        self.callees = {each.index for each in self._instructions() if each.opcode == _CALL}
        opcodes = {each.opcode for each in self._instructions()}
        self.has_handlers = _TRY_TABLE in opcodes
        self.has_throwing_pointers = has_throwing_pointers or self.has_handlers
        calls_throwing_pointer = self.has_throwing_pointers and _CALL_INDIRECT in opcodes
        self.throws = calls_throwing_pointer or bool(opcodes & {_THROW, _THROW_REF})

    def _instructions(self) -> Iterator[Instruction]:
        """Yields those that are not ordinary."""
        code = wasm.Reader(self.code)
        while code.has_more():
            code.skip(_ORDINARY)
            yield _read_instruction(code)

    def _catch(self, handler: Handler, depth: int) -> bytes:
        """Returns code that goes to a handler, from a depth inside its label, if it fits."""
        exception = _op(_LOCAL_GET, self.scratch)
        clear = _ADDRESS + _constant(0) + _STORE
        reference = exception if handler.takes_reference else b""
        if handler.tag is None:
            return clear + reference + _op(_BR, depth)
        tag = exception + _constant(32) + _op(_I64_SHR_U)
        fits = tag + _constant(handler.tag + 1) + _op(_I64_EQ)
        pointer = exception + _constant(0xFFFFFFFF) + _op(_I64_AND)
        jump = clear + pointer + reference + _op(_BR, depth + 1)
        return fits + _op(_IF) + _EMPTY + jump + _op(_END)

    def _unwind(self, blocks: list[tuple[Handler, ...]]) -> bytes:
        """Returns code that passes on the exception in flight, from inside some blocks."""
        catches = b"".join(
            self._catch(handler, depth + handler.label)
            for depth, handlers in enumerate(reversed(blocks), 1)
            for handler in handlers
        )
        load = _ADDRESS + _LOAD + _op(_LOCAL_SET, self.scratch) if catches else b""
        results = b"".join(_ZEROS[kind] for kind in self.signature.results)
        return load + catches + results + _op(_RETURN)

    def _lowered_code(self, throwing: set[int]) -> Iterator[bytes]:
        blocks: list[tuple[Handler, ...]] = [()]
        copied = 0
        for each in self._instructions():
            yield self.code[copied : each.start]
            copied = each.end
            if each.block_type:
                blocks.append(each.handlers)
                yield _op(_BLOCK if each.opcode == _TRY_TABLE else each.opcode) + each.block_type
            elif each.opcode in (_THROW, _THROW_REF):
                if each.opcode == _THROW:
                    yield _constant((each.index + 1) << 32) + _op(_I64_OR)
                yield _op(_LOCAL_SET, self.scratch)
                yield _ADDRESS + _op(_LOCAL_GET, self.scratch) + _STORE + self._unwind(blocks)
            elif each.opcode == _REF_NULL:
                yield _constant(0)
            else:
                yield self.code[each.start : each.end]

            is_throwing_call = each.opcode == _CALL and each.index in throwing
            if is_throwing_call or (each.opcode == _CALL_INDIRECT and self.has_throwing_pointers):
                yield _ADDRESS + _LOAD + _constant(0) + _op(_I64_NE)
                yield _op(_IF) + _EMPTY + self._unwind([*blocks, ()]) + _op(_END)
            if each.opcode == _END:
                blocks.pop()

    def lowered(self, throwing: set[int]) -> bytes:
        """Returns the function's new body, given the indexes of the functions that may throw."""
        declared = [*self.locals, (1, _I64)]
        groups = [wasm.unsigned(count) + kind.replace(_EXNREF, _I64) for count, kind in declared]
        return wasm.listed(groups) + b"".join(self._lowered_code(throwing))


def _lowered_signature(signature: wasm.Signature) -> wasm.Signature:
    return wasm.Signature(*(kinds.replace(_EXNREF, _I64) for kinds in signature))


def _read_names(sections: list[tuple[int, wasm.Reader]]) -> dict[int, str]:
    names = next(body for kind, body in sections if kind == wasm.CUSTOM and body.sized() == b"name")
    functions = dict(names.parts())[_FUNCTION_NAMES]
    return {functions.number(): functions.sized().decode() for _ in functions.items()}


def _throwing(functions: dict[int, Function]) -> set[int]:
    """Returns the indexes of the functions that throw, and of all that call them."""
    callers = defaultdict(set)
    for index, function in functions.items():
        for callee in function.callees:
            callers[callee].add(index)
    found: set[int] = set()
    new = {index for index, function in functions.items() if function.throws}
    while new:
        found |= new
        new = {caller for index in new for caller in callers[index]} - found
    return found


def lower(module: bytes, listed: set[str]) -> bytes:
    sections = wasm.sections(module)
    names = _read_names(sections)
    by_kind = dict(sections)
    types, declared, code = by_kind[wasm.TYPE], by_kind[wasm.FUNCTION], by_kind[wasm.CODE]
    signatures = [_lowered_signature(wasm.read_signature(types)) for _ in types.items()]

    functions = {}
    imports = by_kind[wasm.IMPORT].number()  # each is a function
    declared.number()
    for index in range(imports, imports + code.number()):
        is_cpp = "(" in names[index]  # the linker has demangled it
        has_throwing_pointers = is_cpp or names[index] in listed
        signature = signatures[declared.number()]
        functions[index] = Function(code.sized(), signature, has_throwing_pointers)

    throwing = _throwing(functions)
    new = {
        wasm.TYPE: wasm.listed(
            [b"\x60" + wasm.sized(s.parameters) + wasm.sized(s.results) for s in signatures]
        ),
        wasm.CODE: wasm.listed([wasm.sized(f.lowered(throwing)) for f in functions.values()]),
    }
    return wasm.HEADER + b"".join(
        wasm.section(kind, new.get(kind, body.data)) for kind, body in sections if kind != wasm.TAG
    )


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_bytes(lower(path.read_bytes(), set(Path(sys.argv[2]).read_text().split())))
