"""Turns a script, as models write them, into a code object."""

import ast
import re
from collections.abc import Iterator
from types import CodeType

from . import _retry, _source

_PLAIN_CALLS = ("call_tool", "call_tools", "search_tools", "read_resource", "list_resources")
RESULT = "__result__"
AWAITABLE_FORM = "__awaitable_form__"

_FLAGS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
_FENCE = re.compile(r"\A(\s*)```[\w+-]*[ \t]*(\n.*\n)[ \t]*```\s*\Z", re.DOTALL)
_TAKES_AWAITABLES = ("gather", "create_task", "ensure_future", "wait_for", "as_completed")
_REWRITTEN = ("await", "async", "__future__", "\r", *_TAKES_AWAITABLES)


def tidy(text: str) -> str:
    """Drops a Markdown fence and indents common to all lines. Line numbers stay."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    if fenced := _FENCE.match(text):
        text = fenced[1] + fenced[2]
    if text.lstrip("\n")[:1] not in (" ", "\t"):
        return text
    lines = text.split("\n")
    first = next((line for line in lines if line.strip()[:1] not in ("", "#")), "")
    indent = first[: len(first) - len(first.lstrip())]
    return "\n".join(line.removeprefix(indent) for line in lines)


def _called(node: ast.AST) -> str:
    """The name of the function or method that a node calls, or "" if it is no such call."""
    if not isinstance(node, ast.Call):
        return ""
    return getattr(node.func, "id", "") or getattr(node.func, "attr", "")


def _plain_calls(node: ast.expr, names: dict[str, list[ast.Call]]) -> list[ast.Call]:
    """The plain calls of call_tool and its relatives that node is, or is a collection of."""
    match node:
        case ast.Starred(value=inner) | ast.ListComp(elt=inner) | ast.GeneratorExp(elt=inner):
            return _plain_calls(inner, names)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [call for item in items for call in _plain_calls(item, names)]
        case ast.Name(id=name):
            return names.get(name, [])
        case ast.Call() if _called(node) in _PLAIN_CALLS:
            return [node]
    return []


def _calls_for_asyncio(tree: ast.Module, text: str) -> set[ast.Call]:
    """The plain calls whose values the script hands to gather or the like, to be awaited there."""
    takers = [name for name in _TAKES_AWAITABLES if name in text and f"def {name}(" not in text]
    if not takers:
        return set()
    found: set[ast.Call] = set()
    names: dict[str, list[ast.Call]] = {}
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.Assign | ast.Call)]
    for node in sorted(nodes, key=lambda node: (node.end_lineno, node.end_col_offset)):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                names[name] = _plain_calls(value, names)
            case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="append"), args=[item]):
                names[name] = names.get(name, []) + _plain_calls(item, names)
            case ast.Call(args=arguments) if _called(node) in takers:
                awaited = arguments if _called(node) == "gather" else arguments[:1]
                found.update(_plain_calls(ast.List(awaited, ast.Load()), names))
    return found


def _at[T: ast.AST](place: ast.AST, node: T) -> T:
    return ast.copy_location(node, place)


def _rewrite_awaited_calls(tree: ast.Module, text: str) -> None:
    """call_tool returns a value, so where a script awaits one it gets the awaitable form."""
    calls = _calls_for_asyncio(tree, text)
    if "await" in text:
        for node in ast.walk(tree):
            match node:
                case ast.Await(value=ast.Call() as call) if _called(call) in _PLAIN_CALLS:
                    calls.add(call)
    for call in calls:
        chooser = _at(call.func, ast.Name(AWAITABLE_FORM, ast.Load()))
        call.func = _at(call.func, ast.Call(chooser, [call.func], []))


def _blocks(block: list[ast.stmt]) -> Iterator[list[ast.stmt]]:
    """Every list of statements that runs in the same scope as block."""
    yield block
    for node in block:
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            for part in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
                for field in ("body", "orelse", "finalbody"):
                    if inner := getattr(part, field, None):
                        yield from _blocks(inner)


def _as_function(tree: ast.Module) -> CodeType:
    """Compiles a script with a top-level return as a function whose names are all global."""
    futures = [n for n in tree.body if isinstance(n, ast.ImportFrom) and n.module == "__future__"]
    body = [node for node in tree.body if node not in futures]
    for block in _blocks(body):
        for i, node in enumerate(block):
            match node:  # forms that only a module allows
                case ast.AnnAssign():
                    node.simple = 0
                case ast.Global():
                    block[i] = _at(node, ast.Pass())
                case ast.ImportFrom(names=[ast.alias(name="*")]):
                    call = ast.parse(f"exec({ast.unparse(node)!r}, globals())").body[0]
                    block[i] = ast.increment_lineno(call, node.lineno - 1)

    def build(header: str, names: tuple[str, ...]) -> CodeType:
        module = ast.parse(f"{header} script(): global {', '.join((RESULT, *names))}")
        function = module.body[0]
        assert isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
        function.body += body
        module.body[:0] = futures
        code = compile(module, _source.filename, "exec")
        return next(const for const in code.co_consts if isinstance(const, CodeType))

    # A first compilation finds the script's variables, which the second declares global.
    header = "def"
    try:
        draft = build(header, ())
    except SyntaxError:  # the script awaits, or has a fault that this raises again
        header = "async def"
        draft = build(header, ())
    names = filter(str.isidentifier, draft.co_varnames + draft.co_cellvars)
    return build(header, tuple(names)).replace(co_name="<module>")


def compile_plain(text: str) -> tuple[CodeType, CodeType] | None:
    """Compiles a script that needs no rewriting, and whose last line is an expression.

    It gives the code of the lines before and of that one, at a third of the cost of a tree.
    """
    head, newline, last = text.rstrip().rpartition("\n")
    if last[:1].isspace() or any(word in text for word in _REWRITTEN):
        return None
    blank_lines = "\n" * (head.count("\n") + len(newline))  # they keep the last line's number
    try:
        ending = compile(blank_lines + last, _source.filename, "eval")
        return compile(head + newline, _source.filename, "exec"), ending
    except SyntaxError:  # such as a top-level return, or a last line that continues another
        return None


def compile_script(text: str) -> CodeType:
    """Evaluating the code gives the value of a top-level return, or a coroutine that does.

    The value of a last expression is left in the global named by RESULT.
    """
    tree = compile(text, _source.filename, "exec", _FLAGS | ast.PyCF_ONLY_AST)
    assert isinstance(tree, ast.Module)
    if any(name in text for name in _PLAIN_CALLS):
        _rewrite_awaited_calls(tree, text)
    if _retry.amends_checks():
        _retry.rewrite(tree)
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        target = _at(last, ast.Name(RESULT, ast.Store()))
        tree.body[-1] = _at(last, ast.Assign([target], last.value))
    if "return" in text and any(
        type(node) is ast.Return for block in _blocks(tree.body) for node in block
    ):
        return _as_function(tree)
    code: CodeType = compile(tree, _source.filename, "exec", _FLAGS)
    return code
