"""Pickles of protocols 3 to 5, rewritten in protocol 2, the only one that PyTorch's safe loader reads.

Nothing is unpickled here: each newer opcode is replaced by older ones that build the same value.
"""

import pickle
import pickletools
import shutil
import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

_TEXTS = ("SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8")
_BYTES = ("SHORT_BINBYTES", "BINBYTES", "BINBYTES8")
_AS_SET = b"cbuiltins\nset\n" + pickle.EMPTY_LIST


@contextmanager
def in_protocol_2(path: str) -> Iterator[str]:
    """The path of a checkpoint that holds the same, which is this one unless it has a newer protocol."""
    if not zipfile.is_zipfile(path):
        yield path
        return
    with zipfile.ZipFile(path) as archive, TemporaryDirectory() as folder:
        inner = next((name for name in archive.namelist() if name.endswith("/data.pkl")), None)
        if inner is None or (data := archive.read(inner))[:2] not in (b"\x80\x03", b"\x80\x04", b"\x80\x05"):
            yield path
            return
        with zipfile.ZipFile(copy := f"{folder}/checkpoint.pt", "w") as rewritten:
            rewritten.writestr(inner, _rewritten(data))
            for name in (name for name in archive.namelist() if name != inner):
                with archive.open(name) as source, rewritten.open(name, "w", force_zip64=True) as target:
                    shutil.copyfileobj(source, target)
        yield copy


def _rewritten(data: bytes) -> bytes:
    """Texts stay `str` until the end, since STACK_GLOBAL takes the last two back as a name."""
    opcodes = list(pickletools.genops(data))
    ends = [place for _, _, place in opcodes[1:]] + [len(data)]
    parts: list[bytes | str] = []
    texts: dict[int, str] = {}  # the memo's entries that are texts
    memoised, sets = 0, list[int]()
    for (opcode, value, start), end in zip(opcodes, ends, strict=True):
        name = opcode.name
        if name == "MEMOIZE":
            memoised += 1
            if isinstance(parts[-1], str):
                texts[memoised - 1] = parts[-1]
            else:
                parts.append(pickle.LONG_BINPUT + struct.pack("<I", memoised - 1))
        elif name in ("BINGET", "LONG_BINGET") and value in texts:
            parts.append(texts[value])
        elif name == "STACK_GLOBAL":
            parts[-2:] = [pickle.GLOBAL + f"{parts[-2]!s}\n{parts[-1]!s}\n".encode()]
        elif name == "ADDITEMS" and sets:  # a set is filled right after it is made
            made = sets.pop()
            parts += [pickle.APPENDS + pickle.TUPLE1 + pickle.REDUCE, parts[made + 1]]
            parts[made : made + 2] = [_AS_SET, b""]
        elif name != "FRAME":
            sets += [len(parts)] * (name == "EMPTY_SET")
            parts.append(_older(name, value, data[start:end]))
    return b"".join(_text(part) if isinstance(part, str) else part for part in parts)


def _older(name: str, value: object, raw: bytes) -> bytes | str:
    if name in _TEXTS:
        return str(value)
    if isinstance(value, bytes | bytearray):
        made = b"c_codecs\nencode\n" + _text(value.decode("latin1")) + _text("latin1") + pickle.TUPLE2 + pickle.REDUCE
        return made if name in _BYTES else b"cbuiltins\nbytearray\n" + made + pickle.TUPLE1 + pickle.REDUCE
    return pickle.PROTO + b"\x02" if name == "PROTO" else raw


def _text(text: str) -> bytes:
    encoded = text.encode(errors="surrogatepass")
    return pickle.BINUNICODE + struct.pack("<I", len(encoded)) + encoded
