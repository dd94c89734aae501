"""Usage: kpack.py STEM OBJECT...

Writes the code of each object's fat binary to the archives STEM_TARGET.kpack, as ROCm's packaging splits a library.
kpack.c names them.
"""

import struct
import sys
from pathlib import Path

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
HEADER_BYTES = 64


def code_by_target(path: Path) -> dict[str, bytes]:
    file = path.read_bytes()
    bundle = file[file.index(MAGIC) :]
    (count,) = struct.unpack_from("<Q", bundle, len(MAGIC))
    record, found = len(MAGIC) + 8, {}
    for _ in range(count):
        offset, size, id_size = struct.unpack_from("<3Q", bundle, record)
        record += 24 + id_size
        if size:
            found[bundle[record - id_size : record].decode().partition("--")[2]] = bundle[
                offset : offset + size
            ]
    return found


def msgpack(value: object) -> bytes:
    if isinstance(value, dict):
        return struct.pack(">BH", 0xDE, len(value)) + b"".join(
            msgpack(k) + msgpack(v) for k, v in value.items()
        )
    if isinstance(value, list):
        return struct.pack(">BH", 0xDC, len(value)) + b"".join(map(msgpack, value))
    if isinstance(value, str):
        return struct.pack(">BH", 0xDA, len(value)) + value.encode()
    return struct.pack(">BQ", 0xCF, value)


def archive(target: str, objects: list[bytes]) -> bytes:
    body, blobs, contents = b"", [], {}
    for index, code in enumerate(objects):
        blobs.append({"offset": HEADER_BYTES + len(body), "size": len(code)})
        contents[f"library#{index}"] = {
            target: {"type": "hsaco", "ordinal": index, "original_size": len(code)}
        }
        body += code
    table = {
        "format_version": 1,
        "group_name": "tests",
        "gfx_arch_family": target,
        "gfx_arches": [target],
        "compression_scheme": "none",
        "blobs": blobs,
        "toc": contents,
    }
    header = struct.pack("<4sIQ", b"KPAK", 1, HEADER_BYTES + len(body))
    return header.ljust(HEADER_BYTES, b"\0") + body + msgpack(table)


def main(stem: str, *paths: str) -> None:
    binaries = [code_by_target(Path(path)) for path in paths]
    for target in binaries[0]:
        Path(f"{stem}_{target}.kpack").write_bytes(archive(target, [binary[target] for binary in binaries]))


if __name__ == "__main__":
    main(*sys.argv[1:])
