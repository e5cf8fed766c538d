"""Reads batch headers straight from a segment file."""

import struct
from collections.abc import Iterator
from pathlib import Path

# In the order of their codes in a batch's attributes.
CODECS = ("none", "gzip", "snappy", "lz4", "zstd")

# Base offset and length; then leader epoch, magic and CRC, skipped; then attributes.
HEADER = struct.Struct(">8xi9xh")
BYTES_BEFORE_LENGTH_COUNTS = 12


def batch_codecs(segment: Path) -> Iterator[str]:
    log = segment.read_bytes()
    position = 0
    while position < len(log):
        length, attributes = HEADER.unpack_from(log, position)
        yield CODECS[attributes & 0b111]
        position += BYTES_BEFORE_LENGTH_COUNTS + length
