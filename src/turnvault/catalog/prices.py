"""Prices from genai-prices, offline. It is slow to import, so what it says is kept in the index."""

import os
from contextlib import suppress
from importlib.machinery import PathFinder

import msgspec
from msgspec import Struct

from turnvault.catalog.library import Library
from turnvault.transcript.usage import Spend

_RATE_NAMES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok")


class Rates(Struct, array_like=True):
    """Dollars per million tokens, from a date on, for requests with more context than a threshold."""

    since: float
    context_over: int
    per_million: tuple[float, float, float, float, float]


class Prices:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._by_model: dict[str, list[Rates]] = {}

    def cost(self, spend: Spend) -> float | None:
        """None for a model with no known price, which is not the same as free."""
        for rates in reversed(self.rates(spend.model)):
            if (spend.time is None or spend.time >= rates.since) and spend.peak_context > rates.context_over:
                fresh, output, read, short, long = rates.per_million
                cache = spend.cache_read * read + spend.cache_5m * short + spend.cache_1h * long
                return (spend.input * fresh + spend.output * output + cache) / 1e6
        return None

    def has_one_tier(self, bundle: Spend) -> bool:
        """Whether a sum of responses can be priced as a whole."""
        return not any(0 < rates.context_over < bundle.peak_context for rates in self.rates(bundle.model))

    def rates(self, model: str) -> list[Rates]:
        if model not in self._by_model:
            name = f"price {_installed_version()} {model}"
            known = self._library.ask(
                lambda index: (
                    msgspec.msgpack.decode(note, type=list[Rates])
                    if isinstance(note := index.note(name), bytes)
                    else None
                )
            )
            self._by_model[model] = rates = _look_up(model) if known is None else known
            if known is None:
                self._library.ask(lambda index: index.set_note(name, msgspec.msgpack.encode(rates)))
        return self._by_model[model]


def _installed_version() -> int:
    found = PathFinder.find_spec("genai_prices")
    return os.stat(found.origin).st_mtime_ns if found and found.origin else 0


def _look_up(model: str) -> list[Rates]:
    from datetime import UTC, datetime, time

    from genai_prices import Usage, calc_price
    from genai_prices.types import ModelPrice, StartDateConstraint, TieredPrices

    # Gateways wrap the name: us.anthropic.claude-..., anthropic/claude-...
    name, provider = (model[model.find("claude-") :], "anthropic") if "claude-" in model else (model, None)
    found = None
    with suppress(LookupError):
        found = calc_price(Usage(input_tokens=1), name, provider_id=provider).model.prices
    periods = [(float("-inf"), found)] if isinstance(found, ModelPrice) else []
    for period in found if isinstance(found, list) else ():
        if isinstance(period.constraint, StartDateConstraint):
            periods.append((datetime.combine(period.constraint.start_date, time(), UTC).timestamp(), period.prices))
        elif period.constraint is None:
            periods.append((float("-inf"), period.prices))
    table = []
    for since, price in periods:
        fresh, output, read, short, long = (getattr(price, key) for key in _RATE_NAMES)
        amounts = (fresh, output, read or fresh, short or fresh, long or short or fresh)
        steps = [
            {-1: each.base} | {tier.start: tier.price for tier in each.tiers}
            if isinstance(each, TieredPrices)
            else {-1: each}
            for each in amounts
        ]
        for threshold in sorted({start for each in steps for start in each}) if fresh is not None else ():
            a, b, c, d, e = (float(each[max(start for start in each if start <= threshold)] or 0) for each in steps)
            table.append(Rates(since, threshold, (a, b, c, d, e)))
    return table
