"""Tables of names, written as text so that they read in rows."""


def listed(names: str) -> tuple[str, ...]:
    return tuple(names.split())
