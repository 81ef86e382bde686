"""Keeping a session's secrets out of its document."""

import re
from collections import deque

from turnvault.catalog.secrets import Detector
from turnvault.catalog.session import Session
from turnvault.documents.content import Mask
from turnvault.documents.narrator import Narrator


def mask_for(session: Session) -> Mask:
    """The whole session is read first: a password known by the name beside it in one turn may stand bare in another."""
    detector = Detector()
    literals: set[str] = set()

    def note(text: str) -> str:
        literals.update(found.literal for found in detector.in_text(text))
        return text

    deque(Narrator(session, note).document(session.main, 1, session.main.facts.turns).parts, maxlen=0)
    masks = {literal: re.sub("[^\n]", "*", literal) for literal in sorted(literals, key=len, reverse=True)}

    def mask(text: str) -> str:
        for literal, stars in masks.items():
            text = text.replace(literal, stars)
        return detector.masked(text)  # a running session may have gained one since

    return mask
