"""XML product feeds, such as Merchant Center's RSS and Atom."""

import html
import itertools
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from greentilt.data.tables import limits
from greentilt.data.tables.records import Batch, RecordReader
from greentilt.errors import InputError

RECORD_TAGS = "item", "entry", "product", "offer"
MERCHANT_NAMESPACE = "base.google.com/ns/"
MAX_DEPTH = 100
REFERENCE = re.compile(r"&#?\w{1,32};")


class XmlReader(RecordReader):
    """Reads each of `RECORD_TAGS` as a row. An element within another is a dotted column, as in `shipping.price`."""

    format = "XML"

    def batches(self) -> Iterator[Batch]:
        from bs4.dammit import EncodingDetector  # slow to import

        declared = EncodingDetector.find_declared_encoding(self.content.beginning(self.format)) or "utf-8"
        if declared.startswith("utf"):
            feed, blocks = _Feed(self.name, "utf-8"), self.content.text(self.format)
        else:
            self.content.encoding = declared
            feed, blocks = _Feed(self.name, declared), self.content.blocks(self.format)
        for block in itertools.chain([next(blocks, b"").lstrip()], blocks):  # XML forbids space before its declaration
            yield feed.parse(block)
        yield feed.parse(b"", is_last=True)
        if not feed.rows:
            raise InputError(f"{self.name} holds no product. Give each one an <item> or an <entry> element.")


class _Feed:
    """The state of a parse. Only the record that is open is held as a tree."""

    def __init__(self, name: str, encoding: str) -> None:
        self.name, self.rows = name, 0
        self.batch: Batch = {}
        self.record: TreeBuilder | None = None
        self.depth = self.record_depth = 0
        self.bytes_read = self.last_boundary = 0
        self.merchant_prefixes = {"g"}
        self.parser = parser = expat.ParserCreate(encoding)
        parser.buffer_text = parser.specified_attributes = True  # a default attribute would be copied to every row
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.EntityDeclHandler = self._text, self._refuse_entity

    def parse(self, block: bytes, is_last: bool = False) -> Batch:
        """The records that end within the next block."""
        # Feeds often hold a bare & or HTML's &nbsp;. So the parser expands nothing, and `_unescaped` does it.
        self.batch, block = {}, block.replace(b"&", b"&amp;")
        try:
            self.parser.Parse(block, is_last)
        except InputError:
            raise
        except (expat.ExpatError, LookupError, ValueError) as error:  # the last two are about the encoding
            raise InputError(f"{self.name} is not valid XML ({error}). Export the feed again, in UTF-8.") from error
        self.bytes_read += len(block)
        if self.bytes_read - self.last_boundary > limits.MAX_ROW_BYTES + len(block):
            raise limits.row_too_long(f"{self.name}, row {self.rows + 1}")
        return self.batch

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        for name, value in attributes.items():
            if name.startswith("xmlns:") and MERCHANT_NAMESPACE in value:
                self.merchant_prefixes.add(_local(name))
        if self.record is None:
            self.last_boundary = self.parser.CurrentByteIndex
            if self.depth and _local(tag).lower() in RECORD_TAGS:
                self.record, self.record_depth = TreeBuilder(), self.depth
        if self.record is not None:
            self.record.start(tag, attributes)
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise InputError(f"{self.name} nests elements more than {MAX_DEPTH} deep. Give each product plain fields.")

    def _text(self, text: str) -> None:
        if self.record is not None:
            self.record.data(text)

    def _end(self, tag: str) -> None:
        self.depth -= 1
        if self.record is not None:
            element = self.record.end(tag)
            if self.depth == self.record_depth:
                self.rows, self.record = self.rows + 1, None
                self.batch[self.rows] = self._add_fields({}, element, "")

    def _add_fields(self, fields: dict[str, str], element: Element, prefix: str) -> dict[str, str]:
        """Of elements with one name the first counts, and `g:id` comes before `id`, and that before `other:id`."""
        for child in sorted(element, key=self._precedence):
            name = prefix + _local(child.tag)
            is_group = len(child) and not "".join([child.text or "", *(each.tail or "" for each in child)]).strip()
            if not is_group and not fields.get(name):
                fields[name] = _unescaped("".join(child.itertext()))
            if is_group or (child.attrib and not len(child)):
                self._add_fields(fields, child, f"{name}.")
        for name, value in element.items():
            if not name.startswith("xmlns"):
                fields.setdefault(prefix + _local(name), _unescaped(value))
        return fields

    def _precedence(self, element: Element) -> tuple[bool, bool]:
        prefix = element.tag.rpartition(":")[0]
        return prefix not in self.merchant_prefixes, prefix != ""

    def _refuse_entity(self, entity: str, *_: object) -> None:
        raise InputError(
            f"{self.name} declares the entity {entity[:40]!r}, which could expand without limit. "
            "Write its text in its place, and remove the declaration."
        )


def _unescaped(text: str) -> str:
    return REFERENCE.sub(lambda reference: html.unescape(reference[0]), text).strip()


def _local(tag: str) -> str:
    """A name without its namespace's prefix."""
    return tag.rpartition(":")[2]
