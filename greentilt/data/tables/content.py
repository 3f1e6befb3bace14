"""A file's content in blocks, so that one past a limit is refused before it fills the memory."""

import codecs
import itertools
import os
from collections.abc import Iterator

import pyarrow as pa
from bs4.dammit import EncodingDetector, UnicodeDammit

from greentilt.data.tables import limits
from greentilt.errors import InputError
from greentilt.store.locations import Location

BLOCK = 4 * limits.MIB
PACKINGS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
NOT_ASCII = bytes(range(128, 256))


class Content:
    def __init__(self, location: Location, name: str) -> None:
        self.location, self.name = location, name
        stem, ending = os.path.splitext(location.name.lower())
        self.packing = PACKINGS.get(ending)
        self.ending = os.path.splitext(stem)[1] if self.packing else ending
        self.encoding = "utf-8"  # of the text read so far

    def blocks(self, kind: str) -> Iterator[bytes]:
        """The unpacked bytes, within the limits for this kind of file."""
        with self.location.filesystem.open_input_file(self.location.path) as file:
            limits.check_bytes(self.name, kind, file.size())
            stream, unpacked = pa.input_stream(file, compression=self.packing), 0
            while block := stream.read(BLOCK):
                unpacked += len(block)
                limits.check_bytes(self.name, kind, unpacked, file.tell())
                yield block

    def text(self, kind: str) -> Iterator[bytes]:
        """Blocks of UTF-8, none empty."""
        blocks = self.blocks(kind)
        first, marked = EncodingDetector.strip_byte_order_mark(next(blocks, b""))
        content = itertools.chain([first], blocks)
        if marked and marked != "utf-8":
            self.encoding = marked
            return map(str.encode, codecs.iterdecode(content, marked))
        return map(self._as_utf8, filter(None, _whole_characters(content)))

    def opening(self, kind: str) -> bytes:
        """As much text as a header may take."""
        first = b""
        for block in self.text(kind):
            first = (first + block)[: limits.LONGEST_HEADER]
            if len(first) == limits.LONGEST_HEADER:
                break
        if not first.strip():
            raise empty(self.name)
        return first

    def _as_utf8(self, block: bytes) -> bytes:
        if block.isascii():
            return block
        decoded = UnicodeDammit(block, known_definite_encodings=["utf-8", "windows-1252"])
        if decoded.original_encoding != "utf-8":
            self.encoding = str(decoded.original_encoding)
        return (decoded.unicode_markup or "").encode()


def _whole_characters(blocks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        block = rest + block
        end = len(block.rstrip(NOT_ASCII)) or len(block)
        yield block[:end]
        rest = block[end:]
    yield rest


def empty(name: str) -> InputError:
    return InputError(f"{name} is empty. It needs a header row and at least one row of data.")
