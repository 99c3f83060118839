"""A file's definitions and the words in each, found in the text: far cheaper than parsing."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MAX_LINE = 500
MAX_METHODS = 30  # a class with more is a framework of its own, and is followed only from its own file

# A run of code, with its strings of up to three words; then the comment, docstring or message that ends it.
_CODE = (
    r"""((?:[^#"']++|"(?!"")[^"\\\n ]*+(?: [^"\\\n ]*+){0,2}"|'(?!'')[^'\\\n ]*+(?: [^'\\\n ]*+){0,2}')*+)"""
    r"""(?:#.*|\"\"\"(?:[^"\\]++|\\[\s\S]|"(?!""))*+\"\"\"|'''(?:[^'\\]++|\\[\s\S]|'(?!''))*+'''"""
    r"""|"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'|.|\Z)"""
)
_TOP_LEVEL = r"\n(?=[^\s)\]}])"
_DEFINES = r"(?:async +)?(def|class) +(\w+)"
_NAMED_ONLY = r"__all__ *=[^])]*|(?:from +[\w.]+ +)?import +(?:\([^)]*|.*)"  # naming is not using
_ASSIGNS = r"(?m)^[ \t]*+([\w, .]++)(?::[^=\n]*+|\[[^\n=]*\] *)?=(?!.*,$)"
_SPACES = bytes(c if c > 127 or chr(c).isalnum() or c == 95 else 32 for c in range(256))


class Block(NamedTuple):
    kind: str  # "function", "class", "method", "alias", or "script" for the top level
    names: list[bytes]  # what it defines; a method is "Class.method"
    code: str
    words: set[bytes]


class Outline(NamedTuple):
    blocks: list[Block]
    frameworks: set[str]
    used: set[bytes]  # the words of all blocks, less each one's own name and a class's list of its methods
    hands_on: bool  # it has `from x import *`


def _words(code: str) -> set[bytes]:
    return set(code.encode(errors="replace").translate(_SPACES).split())


def outline(text: str) -> Outline:
    code = "".join(re.findall(_CODE, text))
    if max(map(len, code.split("\n"))) > MAX_LINE:  # patterns look along a line
        code = re.sub(rf"(.{{{MAX_LINE}}}\w{{0,99}})", "\\1\n ", code)
    found, rest, defines = Outline([], set(), set(), "import *" in code), [], re.compile(_DEFINES).match
    for block in re.split(_TOP_LEVEL, code):
        if not (defined := defines(block)):
            if " as " in block and "import " in block:
                aliases = re.findall(r"\b(\w++) +as +(\w+)", block)
                found.blocks.extend(
                    Block("alias", [alias.encode()], "", {name.encode()}) for name, alias in aliases if name != alias
                )
            rest.append(block)
        elif defined[1] == "def":
            found.blocks.append(Block("function", [defined[2].encode()], block[defined.end() :], _words(block)))
        else:
            found.blocks.extend(_class(defined[2], block, found.frameworks))
    remainder = "\n".join(rest)
    assigned = _words(" ".join(re.findall(_ASSIGNS, remainder))) - {b"__all__"}
    found.blocks.append(Block("script", list(assigned), remainder, _words(re.sub(_NAMED_ONLY, "", remainder))))
    for each in found.blocks:
        mentioned = {word for word in each.words if b"." not in word} if each.kind == "class" else each.words
        found.used.update(mentioned if each.kind == "script" else mentioned.difference(each.names))
    return found


def _class(name: str, code: str, frameworks: set[str]) -> Iterator[Block]:
    first = re.search(r"\n[ \t]+(?=def )", code)
    head, *methods = code.split(first[0] + "def ") if first else [code]
    prefix = name.encode() + b"."
    names = [method.partition("(")[0].strip().encode(errors="replace") for method in methods]
    own = set(names)
    for method_name, method in zip(names, methods, strict=True):
        words = _words(method)
        called = {prefix + each for each in words & own}
        yield Block("method", [prefix + method_name], method[method.find("(") :], words - {prefix[:-1]} | called)
    if len(methods) > MAX_METHODS:
        frameworks.add(name)
        own = set()
    yield Block("class", [prefix[:-1]], head, _words(head) | {prefix + each for each in own})
