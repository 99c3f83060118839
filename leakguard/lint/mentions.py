"""Which definitions mention which, across files: a call graph from the text alone."""

from collections.abc import Mapping, Sequence

from leakguard.lint.project import Project


class Mentions:
    """The blocks of some files, numbered. The files include all that they import."""

    def __init__(self, project: Project, paths: Sequence[str]) -> None:
        self._project = project
        self.paths = [path for path in paths for _ in project.outline(path).blocks]
        self.blocks = [block for path in paths for block in project.outline(path).blocks]
        defined: dict[str, dict[bytes, list[int]]] = {path: {} for path in paths}
        for number, block in enumerate(self.blocks):
            for name in block.names:
                defined[self.paths[number]].setdefault(name, []).append(number)
        visible = {path: self._visible(path, defined) for path in paths}
        self.users: list[list[int]] = [[] for _ in self.blocks]  # for each block, those that mention it
        for number, block in enumerate(self.blocks):
            names = visible[self.paths[number]]
            for used in {each for name in names.keys() & block.words for each in names[name]} - {number}:
                self.users[used].append(number)

    def _visible(self, path: str, defined: Mapping[str, Mapping[bytes, list[int]]]) -> dict[bytes, list[int]]:
        """For each name that a file mentions, the blocks that it may mean."""
        mentioned, found = self._project.outline(path).used, dict(defined[path])
        others = list(self._project.imports(path))
        for other in others:
            for name in (defined[other].keys() & mentioned) - defined[path].keys():
                found[name] = found.get(name, []) + defined[other][name]
            if self._project.outline(other).hands_on or other.endswith("__init__.py"):
                others += (each for each in self._project.imports(other) if each not in others)
        return found

    def spread(self, own: Sequence[int]) -> list[int]:
        """Each block's bits, with those of all that it leads to."""
        reached, pending = list(own), [number for number, bits in enumerate(own) if bits]
        for number in pending:
            for user in self.users[number]:
                if reached[number] & ~reached[user]:
                    reached[user] |= reached[number]
                    pending.append(user)
        return reached

    def owners(self, number: int) -> list[int]:
        """The class of a method."""
        users = self.users[number] if self.blocks[number].kind == "method" else ()
        return [user for user in users if self.blocks[user].kind == "class"]
