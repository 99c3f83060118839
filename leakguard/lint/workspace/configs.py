"""A YAML, JSON or TOML file as a Python display, so that each setting has a place in its file."""

import ast
import re
import tomllib
from bisect import bisect_right
from typing import Any

MAX_CONFIG_CHARACTERS = 100_000  # a larger file is data, not settings
MAX_SETTINGS = 100_000  # with YAML's aliases written out


def parse_config(path: str, text: str) -> ast.expr | None:
    """None for a file of data. Raises ValueError if the text is not valid in its format, or is over the limit."""
    if len(text) > MAX_CONFIG_CHARACTERS:
        return None
    reader = _Reader(text)
    if path.lower().endswith(".toml"):
        return reader.toml(tomllib.loads(text), 0, 0)
    import yaml

    is_json = path.lower().endswith(".json")  # which is YAML too, but for its tabs
    loader = yaml.SafeLoader(text.replace("\t", " ") if is_json else text)
    try:
        root = loader.get_node() if loader.check_node() else None
        return reader.yaml(loader, root) if root else reader.placed(ast.Dict([], []), 0, 0)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self.count = 0

    def placed(self, node: ast.expr, start: int, end: int) -> ast.expr:
        self.count += 1
        if self.count > MAX_SETTINGS:
            raise ValueError(f"is over the limit of {MAX_SETTINGS:,} settings")
        node.lineno, node.col_offset = self._position(start)
        node.end_lineno, node.end_col_offset = self._position(end)
        return node

    def _position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self.starts, offset)
        return line, len(self.text[self.starts[line - 1] : offset].encode())

    def yaml(self, loader: Any, node: Any) -> ast.expr:
        made: ast.expr
        if node.id == "mapping":
            loader.flatten_mapping(node)
            made = ast.Dict(
                [self.yaml(loader, key) for key, _ in node.value], [self.yaml(loader, item) for _, item in node.value]
            )
        elif node.id == "sequence":
            made = ast.List([self.yaml(loader, item) for item in node.value])
        else:
            is_plain = node.tag.rpartition(":")[2] in ("bool", "int", "float", "null")
            made = ast.Constant(loader.construct_object(node) if is_plain else node.value)
        return self.placed(made, node.start_mark.index, node.end_mark.index)

    def toml(self, data: Any, start: int, end: int) -> ast.expr:
        """`tomllib` keeps no positions, so each key is looked for after the key that holds it."""
        if isinstance(data, list):
            return self.placed(ast.List([self.toml(item, start, end) for item in data]), start, end)
        if not isinstance(data, dict):
            return self.placed(ast.Constant(data if isinstance(data, int | float) else str(data)), start, end)
        keys: list[ast.expr | None] = []
        values = []
        for key, item in data.items():
            written = rf"(?m)^[^#\n]*?(?<![\w-]){re.escape(key)}[\"']?[ \t]*(?:=[ \t]*([^\s,}}]*)|([.\]]))"
            found = re.compile(written).search(self.text, self.starts[self._position(start)[0] - 1])
            span = found.span(found.lastindex or 0) if found else (start, end)
            keys.append(self.placed(ast.Constant(key), *span))
            values.append(self.toml(item, *span))
        return self.placed(ast.Dict(keys, values), start, end)
