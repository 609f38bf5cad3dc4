"""What a model call costs: as reported, else as the spec says, else by genai-prices."""

import re
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache

from harnessweaver.contract.models import ModelRequest, ModelResponse, Usage
from harnessweaver.spec.model.sections import Price

_MILLION = 1_000_000
# An ARN, LiteLLM's prefix, or an id such as `us.anthropic.claude-haiku-4-5-20251001-v1:0`.
_BEDROCK_ID = re.compile(r"arn:aws|bedrock/|([a-z-]+\.){1,2}[a-z]")


def cost_of(
    request: ModelRequest, response: ModelResponse, prices: Mapping[str, Price]
) -> Decimal | None:
    """None means unknown, which is never the same as free."""
    if response.cost_usd is not None:
        return Decimal(str(response.cost_usd))
    for name in (response.model, request.model, request.alias):
        if name is not None and (price := prices.get(name)) is not None:
            return _stated_cost(price, response)
    listing = _listing(request.model, response.model)
    return None if listing is None else _listed_cost(*listing, response)


def highest_cost(
    request: ModelRequest, usage: Usage, prices: Mapping[str, Price]
) -> Decimal | None:
    """The most that this usage can cost at the standard tier, however the cache is used."""
    tokens = usage.input_tokens
    ways = (
        ModelResponse(usage=usage),
        ModelResponse(usage=usage, cache_write_tokens=tokens),
        ModelResponse(usage=usage, cache_write_tokens=tokens, cache_write_1h_tokens=tokens),
    )
    costs = (cost_of(request, response, prices) for response in ways)
    return max((cost for cost in costs if cost is not None), default=None)


def has_price(request: ModelRequest, prices: Mapping[str, Price]) -> bool:
    return cost_of(request, ModelResponse(), prices) is not None


def _cached_tokens(response: ModelResponse) -> tuple[int, int, int]:
    """Read, written, and written for an hour. Each is kept within what it is a part of."""
    read = min(response.cache_read_tokens, response.usage.input_tokens)
    written = min(response.cache_write_tokens, response.usage.input_tokens - read)
    return read, written, min(response.cache_write_1h_tokens, written)


def _stated_cost(price: Price, response: ModelResponse) -> Decimal:
    usage, (read, written, for_an_hour) = response.usage, _cached_tokens(response)
    read_price = _or_else(price.cached_input_per_mtok, price.input_per_mtok)
    write_price = _or_else(price.cache_write_per_mtok, price.input_per_mtok)
    return (
        (usage.input_tokens - read - written) * price.input_per_mtok
        + read * read_price
        + (written - for_an_hour) * write_price
        + for_an_hour * _or_else(price.cache_write_1h_per_mtok, write_price)
        + usage.output_tokens * price.output_per_mtok
    ) / _MILLION


def _or_else(price: Decimal | None, usual: Decimal) -> Decimal:
    return usual if price is None else price


@lru_cache(maxsize=256)
def _listing(asked: str | None, answered: str | None) -> tuple[str, str | None] | None:
    """The model's name in genai-prices, and whose price list it is in where that matters."""
    names = [name for name in (answered, asked) if name]
    candidates: list[tuple[str, str | None]] = [(name, None) for name in names]
    if any(map(_BEDROCK_ID.match, names)):
        # Bedrock answers under the vendor's name for the model, but its price depends on the
        # region in the id that was asked for.
        candidates = [*((name, "aws") for name in reversed(names)), *candidates]
    for name, price_list in candidates:
        try:
            _listed_cost(name, price_list, ModelResponse())
        except LookupError:
            continue
        return name, price_list
    return None


def _listed_cost(model: str, price_list: str | None, response: ModelResponse) -> Decimal:
    import genai_prices

    read, written, for_an_hour = _cached_tokens(response)
    usage = genai_prices.Usage(
        input_tokens=response.usage.input_tokens,
        output_tokens=response.usage.output_tokens,
        cache_read_tokens=read,
        cache_write_tokens=written,
        cache_write_1h_tokens=for_an_hour,
    )
    calculation = genai_prices.calc_price(
        usage,
        model.removeprefix("bedrock/"),
        provider_id=price_list,
        price_context=response.price_context,
    )
    return Decimal(calculation.total_price)
