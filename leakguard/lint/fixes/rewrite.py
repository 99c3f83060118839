"""The rewrites that fixes are made of. Each takes the source of one expression and returns its replacement."""

import re
from typing import Any

import libcst

_TIGHT = libcst.AssignEqual(libcst.SimpleWhitespace(""), libcst.SimpleWhitespace(""))
_WRAPPER_ONLY = ("layer", "merge_mode", "backward_layer", "weights")


def rewrite(code: str, action: str, details: tuple[Any, ...]) -> str | None:
    """None if the code is not in a form that the action can change."""
    if action == "replace":
        return str(details[0])
    try:
        call = libcst.parse_expression(f"({code})")
    except libcst.ParserSyntaxError:
        return None
    if not isinstance(call, libcst.Call):
        return None
    call = call.with_changes(lpar=(), rpar=())
    return _unwrap(call) if action == "unwrap" else _code(_with_argument(call, *details))


def _code(node: libcst.CSTNode) -> str:
    return libcst.Module([]).code_for_node(node)


def _with_argument(call: libcst.Call, name: str, code: str, position: int | None = None) -> libcst.Call:
    """The call with this argument set, wherever it was given, or else added at the end."""
    value, args = libcst.parse_expression(code), list(call.args)
    for n, arg in enumerate(args):
        if (arg.keyword.value == name) if arg.keyword else (n == position and not arg.star):
            args[n] = arg.with_changes(value=value)
            return call.with_changes(args=args)
    added = libcst.Arg(value, libcst.Name(name), _TIGHT)
    if args:
        last = args[-1]
        # The new argument takes over the end of the call, and follows the break that comes before the last one.
        comma = args[-2].comma if len(args) > 1 else None
        gap = comma.whitespace_after if isinstance(comma, libcst.Comma) else call.whitespace_before_args
        ending = last.comma.whitespace_after if isinstance(last.comma, libcst.Comma) else last.whitespace_after_arg
        space: libcst.BaseParenthesizableWhitespace = libcst.SimpleWhitespace(" ")
        if isinstance(gap, libcst.ParenthesizedWhitespace):
            space = libcst.ParenthesizedWhitespace(last_line=gap.last_line)
            if isinstance(ending, libcst.ParenthesizedWhitespace):  # a comment stays with its argument
                space = space.with_changes(first_line=ending.first_line)
                ending = ending.with_changes(first_line=libcst.TrailingWhitespace())
        if isinstance(last.comma, libcst.Comma):
            added = added.with_changes(comma=last.comma.with_changes(whitespace_after=ending))
        else:
            added = added.with_changes(whitespace_after_arg=ending)
        args[-1] = last.with_changes(
            comma=libcst.Comma(whitespace_after=space), whitespace_after_arg=libcst.SimpleWhitespace("")
        )
    return call.with_changes(args=[*args, added])


def _unwrap(call: libcst.Call) -> str | None:
    """`Bidirectional(LSTM(8), input_shape=s)` becomes `LSTM(8, input_shape=s)`."""
    if not call.args or any(arg.star for arg in call.args):
        return None
    inner = next((a.value for a in call.args if a.keyword and a.keyword.value == "layer"), call.args[0].value)
    for arg in call.args:
        if arg.keyword and arg.keyword.value not in _WRAPPER_ONLY:
            if not isinstance(inner, libcst.Call):
                return None
            inner = _with_argument(inner, arg.keyword.value, _code(arg.value))
    code = _code(inner)
    comments = [comment for comment in _comments(call) if comment not in code]
    if not comments:
        return code
    indent = re.findall(r"\n([ \t]*)", _code(call))
    return "(" + "".join(f"  {comment}\n{indent[0]}" for comment in comments) + f"{code}\n{indent[-1]})"


def _comments(node: libcst.CSTNode) -> list[str]:
    return (
        [node.value] if isinstance(node, libcst.Comment) else [c for child in node.children for c in _comments(child)]
    )
