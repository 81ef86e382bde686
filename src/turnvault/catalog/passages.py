"""What `recall` ranks: stretches of text of similar length, reduced to words."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from turnvault.transcript.calls import strings_in
from turnvault.transcript.conversation import Kind, items_in
from turnvault.transcript.reader import Record

PASSAGE_CHARS = 2000
# What people said is more often the thing remembered than what tools printed.
_WORTH: dict[Kind, float] = {"prompt": 1, "reply": 1, "thinking": 0.9, "summary": 0.8, "call": 0.8, "result": 0.7}
_WORTH_OF_OTHERS = 0.6
_NON_ASCII = re.compile("[^\0-\x7f]+")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff]+")
_HUMP = re.compile("[A-Z](?<=[a-z][A-Z])")
_WORD = re.compile("[0-9A-Za-z\x80-\U0010ffff]+")
_LINE_NUMBER = re.compile(r"\n *\d+[\t→]")


def texts_in(record: Record) -> Iterator[tuple[Kind, str]]:
    for item in items_in(record):
        if item.call:
            yield "call", " ".join([item.call.name, *strings_in(item.call.input)])
        elif item.kind == "result":
            yield "result", _LINE_NUMBER.sub("\n", item.text)
        elif item.kind not in ("image", "compaction"):
            yield item.kind, item.text


def split(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > PASSAGE_CHARS * 5 // 4:
        space = max(text.rfind(mark, start + PASSAGE_CHARS // 2, start + PASSAGE_CHARS) for mark in " \n")
        end = space if space > 0 else start + PASSAGE_CHARS
        yield text[start:end]
        start = end
    if text:
        yield text[start:]


def weight_of(kind: Kind, passage: str) -> int:
    """1 to 255. A word in a long passage is less telling, as in BM25."""
    return round(255 * _WORTH.get(kind, _WORTH_OF_OTHERS) / (1 + len(passage) / 3000))


def searchable(text: str) -> str:
    """`text` such that SQLite's ASCII tokenizer finds its words, and the parts of its camelCase names."""
    if not text.isascii():
        text = _NON_ASCII.sub(lambda run: _plain(run[0]), text)
    parted, humps = _HUMP.subn(_with_space, text)
    return " ".join([text, *set(parted.split()).difference(text.split())]) if humps else text


def _with_space(hump: re.Match[str]) -> str:
    return " " + hump[0]


def words_of(text: str) -> list[str]:
    return list(dict.fromkeys(_WORD.findall(searchable(text).lower())))


@lru_cache(maxsize=4096)
def _plain(run: str) -> str:
    """Without case, accents or punctuation. Scripts that have no spaces become characters and pairs of them."""
    kept = (char for char in unicodedata.normalize("NFKD", run).casefold() if not "\u0300" <= char <= "\u036f")
    letters = "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in kept)
    return _UNSPACED.sub(lambda found: _pairs(found[0]), unicodedata.normalize("NFC", letters))


def _pairs(text: str) -> str:
    return f" {' '.join([*text, *(text[index : index + 2] for index in range(len(text) - 1))])} "
