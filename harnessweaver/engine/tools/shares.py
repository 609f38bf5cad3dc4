"""What one call adds to one running total, and how that reads beside the total's use."""

import re
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Self

from harnessweaver.contract.enums import HookPoint
from harnessweaver.contract.policy import PolicyRequest
from harnessweaver.contract.tools import ToolCall
from harnessweaver.contract.totals import Share, TotalReading, TotalUse, TotalWindow, exact_sum
from harnessweaver.engine.controls import total_wording
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.controls.totals import RunningTotal
from harnessweaver.engine.run.run import Run
from harnessweaver.support.masking import GAP, fingerprint, mask, masked
from harnessweaver.support.money import currency_of

_LONGEST_LABEL = 80
_PAYS = re.compile(r"(?<![a-z])(pay|refund|transfer|reimburse)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Addition:
    total: RunningTotal
    # Each is None if its expression couldn't be evaluated.
    amount: Decimal | None
    by: str | None
    label: str
    currency: str | None
    is_payment: bool

    @classmethod
    async def of(cls, run: Run, total: RunningTotal, tool: Tool, call: ToolCall) -> Self:
        request = PolicyRequest.of(run.env, HookPoint.TOOL_BEFORE, tool.info, call.arguments)
        by, label = None, ""
        if (group := total.group_of(request)) is not None:
            key = await run.writer.retrying(run.host.fingerprint_key)
            by = "+".join(fingerprint(key, run.env.tenant, part) for part in group)
            label = ", ".join([await _label_of(run, total, part) for part in group])
        schema = tool.offer.input_schema
        currencies = {name: currency_of(name, call.arguments, schema) for name in call.arguments}
        is_payment = any(currencies.values()) or bool(_PAYS.search(tool.name))
        currency = currencies.get(total.summed_argument or "")
        return cls(total, total.amount_of(request), by, label, currency, is_payment)

    def window(self, tenant: str, now: datetime) -> TotalWindow:
        return TotalWindow(tenant, self.total.series, self.by or "", self.total.since(now))

    def share(self, run: Run, key: str, now: datetime) -> Share | None:
        """None if the call adds nothing, or nothing that is known."""
        if not self.amount or self.by is None:
            return None
        return Share(
            key=key,
            series=self.total.series,
            tenant=run.env.tenant,
            by=self.by,
            label=self.label,
            amount=self.amount,
            currency=self.currency,
            run_id=run.id,
            at=now,
            counts_until=self.total.until(now),
        )

    def currency_beside(self, use: TotalUse) -> str | None:
        """A sum of several currencies is in none of them."""
        return self.currency if use.currencies <= {self.currency} else None

    def reading(self, use: TotalUse, now: datetime) -> TotalReading:
        total, currency, makes = self.total, self.currency_beside(use), None
        if self.amount is None or self.by is None:
            text = total_wording.describe_unknown(
                total, currency, has_amount=self.amount is not None
            )
            use = TotalUse()
        else:
            makes = exact_sum([use.used, self.amount])
            if total.rules.counts_calls and total.rules.max == 1 and use.used and self.label:
                text = total_wording.describe_repeat(
                    total, use, self.label, now, is_payment=self.is_payment
                )
            else:
                # The figures say the currency, so the label needn't say it again.
                whose = ", ".join(p for p in self.label.split(", ") if p.upper() != currency)
                text = total_wording.describe_sum(total, makes, currency, whose, now)
        return TotalReading(
            source=total.source,
            text=text,
            is_over=makes is None or (bool(self.amount) and makes > total.rules.max),
            max=total.rules.max,
            makes=makes,
            series=total.series,
            by=self.by,
            earlier_run_id=use.latest_run_id,
        )


async def _label_of(run: Run, total: RunningTotal, text: str) -> str:
    if total.by is not None and "end_user" in total.by.variables:
        # A caller's name for its customer is personal, whatever it looks like.
        label = mask(text)
    else:
        # Under its argument's name, by which guards recognize some kinds of value.
        named = {total.grouping_argument or "by": text}
        (redacted,) = (await run.controls.redacted(named)).values()
        label = masked(text, str(redacted))
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + GAP
