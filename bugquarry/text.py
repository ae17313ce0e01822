"""Text on its way in from files and logs, and out to people."""

import codecs
import re
from importlib.resources import files

_CONTROLS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def decode(data: bytes) -> str:
    """Read bytes as editors and spreadsheets save them."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def printable(text: str) -> str:
    """Remove what a terminal would act on."""
    return _CONTROLS.sub("", text)


def storable(text: str) -> str:
    """Bytes that are not UTF-8 read as surrogates, which neither JSON nor DuckDB takes."""
    return text.encode(errors="replace").decode()


def shorten(text: str, limit: int) -> str:
    """Cut the middle out of a long text: causes stand at the start and at the end."""
    if len(text) <= limit:
        return text
    head = limit // 4
    return f"{text[:head]} […] {text[head - limit :]}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def resource(package: str, name: str) -> str:
    """A text file that ships inside one of our packages."""
    return files(package).joinpath(name).read_text(encoding="utf-8")
