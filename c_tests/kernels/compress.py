"""Compresses an offload bundle. Any one clang writes only one header version and one method."""

import argparse
import hashlib
import struct
import subprocess
import zlib
from pathlib import Path

METHODS = ["zlib", "zstd"]
SIZE_FIELDS = {1: "<I", 2: "<II", 3: "<QQ"}


def compress(bundle: bytes, version: int, method: str) -> bytes:
    if method == "zlib":
        data = zlib.compress(bundle)
    else:
        command = ["zstd", "--quiet", "--stdout", f"--stream-size={len(bundle)}"]
        data = subprocess.run(command, input=bundle, stdout=subprocess.PIPE, check=True).stdout
    start = b"CCOB" + struct.pack("<HH", version, METHODS.index(method))
    digest = hashlib.md5(bundle, usedforsecurity=False).digest()[:8]
    total = len(start) + struct.calcsize(SIZE_FIELDS[version]) + len(digest) + len(data)
    sizes = [len(bundle)] if version == 1 else [total, len(bundle)]
    return start + struct.pack(SIZE_FIELDS[version], *sizes) + digest + data


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("version", type=int, choices=SIZE_FIELDS)
    parser.add_argument("method", choices=METHODS)
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    options.output.write_bytes(compress(options.bundle.read_bytes(), options.version, options.method))


if __name__ == "__main__":
    main()
