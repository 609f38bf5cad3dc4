"""What a model call costs: as reported, else as the spec says, else by genai-prices."""

from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache

from harnessweaver.contract.models import ModelRequest, ModelResponse
from harnessweaver.spec.model.sections import Price

_MILLION = 1_000_000


def cost_of(
    request: ModelRequest, response: ModelResponse, prices: Mapping[str, Price]
) -> Decimal | None:
    """None means unknown, which is never the same as free."""
    if response.cost_usd is not None:
        return Decimal(str(response.cost_usd))
    usage = response.usage
    for name in (response.model, request.model, request.alias):
        if name is not None and (price := prices.get(name)) is not None:
            tokens_in, tokens_out = usage.input_tokens, usage.output_tokens
            return (
                tokens_in * price.input_per_mtok + tokens_out * price.output_per_mtok
            ) / _MILLION
    for name in (response.model, request.model):
        if name is not None and _is_listed(name):
            return _listed_cost(name, response)
    return None


@lru_cache(maxsize=256)
def _is_listed(model: str) -> bool:
    try:
        _listed_cost(model, ModelResponse())
    except LookupError:
        return False
    return True


def _listed_cost(model: str, response: ModelResponse) -> Decimal:
    import genai_prices

    tokens_in = response.usage.input_tokens
    read = min(response.cache_read_tokens, tokens_in)
    usage = genai_prices.Usage(
        input_tokens=tokens_in,
        output_tokens=response.usage.output_tokens,
        cache_read_tokens=read,
        cache_write_tokens=min(response.cache_write_tokens, tokens_in - read),
    )
    return Decimal(genai_prices.calc_price(usage, model_ref=model).total_price)
