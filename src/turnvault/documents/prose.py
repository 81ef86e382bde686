"""How the Markdown in a transcript is understood. Both forms of document are written from this reading of it."""

import re

from markdown_it import MarkdownIt

# Some viewers run or fetch what is in a `mermaid` or `dataviewjs` block, and some lexers can be made to hang.
LANGUAGES = frozenset(
    "bash c cpp csharp css diff go html java javascript js json jsx kotlin php py python ruby rust sh shell sql "  # noqa: SIM905
    "swift toml ts tsx typescript xml yaml".split()
)


class Parser(MarkdownIt):
    """HTML is text, and so is any link that does not lead to the web or to a mail address."""

    def __init__(self) -> None:
        super().__init__("js-default", {"html": False, "breaks": True, "maxNesting": 40})
        self.disable("reference")  # or a list of sources, `[1]: https://...`, would vanish

    def validateLink(self, url: str) -> bool:
        return bool(re.match("https?://|mailto:", url, re.IGNORECASE))


def language_of(info: str) -> str:
    name = info.strip().partition(" ")[0].lower()
    return name if name in LANGUAGES else ""
