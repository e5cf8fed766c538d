"""Reads batch headers straight from a segment file."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# In the order of their codes in a batch's attributes.
CODECS = ("none", "gzip", "snappy", "lz4", "zstd")

# Base offset, skipped; length; leader epoch, magic and CRC, skipped; attributes; offsets, times and
# producer, skipped; record count.
HEADER = struct.Struct(">8xi9xh34xi")
BYTES_BEFORE_LENGTH_COUNTS = 12


class Batch(NamedTuple):
    codec: str
    records: int


def batches(segment: Path) -> Iterator[Batch]:
    log = segment.read_bytes()
    position = 0
    while position < len(log):
        length, attributes, records = HEADER.unpack_from(log, position)
        yield Batch(CODECS[attributes & 0b111], records)
        position += BYTES_BEFORE_LENGTH_COUNTS + length


def batch_codecs(segment: Path) -> set[str]:
    return {batch.codec for batch in batches(segment)}
