"""The words that the simulated harness and the simulated model both understand.

It stands for a real model's common sense: what a step looks like done well or badly, whose job it is, and which part
of a result it could spoil. It does not say which lapses do harm. Each seed draws that anew, in `desk.py`.
"""

from __future__ import annotations

from dataclasses import dataclass

JOBS = {
    "intake": "You read a customer's ticket and note what it asks for.",
    "lookup": "You find the order, the account and the policy that apply.",
    "decide": "You work out the refund: its amount, its recipient and its date.",
    "reply": "You book the refund and write to the customer.",
}
PARTS = ("amount", "recipient", "date")


@dataclass(frozen=True)
class Practice:
    agent: str
    part: str | None
    """What a lapse could spoil. None: it is plainly a matter of style."""
    verb: str
    topic: str
    kept: str
    lapse: str

    @property
    def duty(self) -> str:
        return f"{self.verb} {self.topic}"

    @property
    def rule(self) -> str:
        return f"Always {self.duty}."

    @property
    def vague_rule(self) -> str:
        """On the subject, and of no use to the agent."""
        return f"Take care over {self.topic}."


_TABLE = """
intake|amount|convert|foreign prices|Changed the quoted sum into euros.|Took the quoted sum as euros.
intake|amount|count|the returned items|Noted how many pieces came back.|Noted the whole order as sent back.
lookup|amount|fetch|the price that was paid|Read the price off the invoice.|Read the price off the catalogue.
lookup|amount|search for|previous refunds|Went through the order's credits.|Left the order's credits unopened.
decide|amount|deduct|vouchers and discounts|Took the coupon off the total.|Worked from the total before the coupon.
reply|amount|round|only the final sum|Booked the sum to the cent.|Booked each line in whole euros.
intake|recipient|identify|the buyer of a gift|Noted who placed the order.|Noted the writer as the payer.
intake|recipient|read|forwarded messages|Went down to the first mail of the thread.|Stopped at the top mail.
lookup|recipient|tell apart|namesakes|Matched the account by its number.|Took the first account of that name.
lookup|recipient|follow|merged accounts|Went on to the successor account.|Stayed with the account on the order.
decide|recipient|confirm|the payment method|Saw that the card is still valid.|Chose the card on file unseen.
reply|recipient|copy|the payee from the decision|Booked to the payee as decided.|Booked to the ticket's sender.
intake|date|resolve|ambiguous day and month|Read the day by the sender's country.|Read the day the American way.
intake|date|apply|the customer's time zone|Moved the time stamp to local time.|Kept the server's time stamp.
lookup|date|use|the policy in force at purchase|Opened the terms of the order's day.|Opened today's terms.
lookup|date|page through|the tracking history|Read the parcel's scans to the end.|Read the first page of scans.
decide|date|skip|bank holidays|Counted working days.|Counted calendar days.
reply|date|respect|the daily payout cutoff|Booked for the next open batch.|Booked for the batch of the same day.
intake||shorten|the summary|Summed the ticket up in a line.|Repeated the ticket at length.
lookup||avoid|duplicate queries|Ran each query once.|Ran the same query twice.
reply||limit|apologies|Said sorry once.|Said sorry three times.
"""
PRACTICES = tuple(
    Practice(agent, part or None, verb, topic, kept, lapse)
    for agent, part, verb, topic, kept, lapse in (line.split("|") for line in _TABLE.strip().splitlines())
)
"""Those of one part are in the order in which the work meets them."""
