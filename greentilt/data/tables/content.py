"""A file's content in blocks, so that one past a limit is refused before it fills the memory."""

import codecs
import itertools
import os
from collections.abc import Iterator

import pyarrow as pa

from greentilt.data.tables import limits
from greentilt.errors import InputError
from greentilt.store.locations import Location

BLOCK_BYTES = 4 * limits.MIB
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
NOT_ASCII = bytes(range(128, 256))


class Content:
    """A file that may be compressed.

    Attributes:
        ending: The name's ending in lower case, without that of the compression.
        encoding: The encoding of the text that has been read so far.
        unpacked: The bytes that the last pass over the file has read.
    """

    def __init__(self, location: Location, name: str) -> None:
        self.location, self.name = location, name
        stem, ending = os.path.splitext(location.name.lower().removesuffix(".out"))  # as in a batch job's .json.out
        self.compression = COMPRESSIONS.get(ending)
        self.ending = os.path.splitext(stem)[1] if self.compression else ending
        self.encoding, self.unpacked = "utf-8", 0

    def blocks(self, kind: str) -> Iterator[bytes]:
        """The unpacked bytes, within the limits for the format `kind`."""
        with self.location.filesystem.open_input_file(self.location.path) as file:
            limits.check_bytes(self.name, kind, file.size())
            stream = pa.input_stream(file, compression=self.compression)
            unpacked = 0
            while block := stream.read(BLOCK_BYTES):
                self.unpacked = unpacked = unpacked + len(block)
                limits.check_bytes(self.name, kind, unpacked, file.tell())
                yield block

    def text(self, kind: str) -> Iterator[bytes]:
        """The content in blocks of UTF-8, none of which is empty."""
        from bs4.dammit import EncodingDetector  # slow to import, and of no use for Parquet

        blocks = self.blocks(kind)
        first, marked_encoding = EncodingDetector.strip_byte_order_mark(next(blocks, b""))
        content = itertools.chain([first], blocks)
        if marked_encoding and marked_encoding != "utf-8":
            self.encoding = marked_encoding
            return map(str.encode, codecs.iterdecode(content, marked_encoding))
        return map(self._as_utf8, filter(None, _whole_characters(content)))

    def beginning(self, kind: str, size: int = limits.MAX_HEADER_BYTES) -> bytes:
        """The first `size` bytes of the text, by default those that hold the header. An empty file is refused."""
        first = b""
        for block in self.text(kind):
            first = (first + block)[:size]
            if len(first) == size:
                break
        if not first.strip():
            raise empty_file(self.name)
        return first

    def _as_utf8(self, block: bytes) -> bytes:
        from bs4.dammit import UnicodeDammit

        if block.isascii():
            return block
        decoded = UnicodeDammit(block, known_definite_encodings=["utf-8", "windows-1252"])
        if decoded.original_encoding != "utf-8":
            self.encoding = str(decoded.original_encoding)
        return (decoded.unicode_markup or "").encode()


def _whole_characters(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """The same bytes, in blocks that end after an ASCII byte, so that no character is cut in two."""
    rest = b""
    for block in blocks:
        block = rest + block
        end = len(block.rstrip(NOT_ASCII)) or len(block)
        yield block[:end]
        rest = block[end:]
    yield rest


class EmptyFileError(InputError):
    """A source holds nothing."""


def empty_file(name: str) -> EmptyFileError:
    """The error for a source that holds nothing."""
    return EmptyFileError(f"{name} is empty. It needs a header row and at least one row of data.")
