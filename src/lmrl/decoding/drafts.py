"""Guesses at the next tokens, from n-grams of the prompts and of recent outputs.

The loop checks a draft in the pass that it would have made anyway, so a draft changes the time and never a token.
"""

import json
from collections import defaultdict

ORDERS = (1, 2, 3, 5, 8, 12)
LONGEST_DRAFT = 12
MOST_ENTRIES = 200_000
SUREST = 4
MEMORY = 0.99


class Drafter:
    """A table of the usual token after each n-gram, and a running record of how often such guesses were right.

    The record is kept for each kind of guess (n, and how well it is attested), against every token written, drafted
    or not. So drafting starts where it would have paid and stops where it would not, at no cost in wasted passes.
    """

    def __init__(self) -> None:
        self._table: dict[tuple[int, ...], tuple[int, int]] = {}  # n-gram -> (token, its lead over the others)
        self._record: dict[tuple[int, int], list[float]] = defaultdict(lambda: [1.0, 3.0])  # [right, made]

    def learn(self, history: list[int], count: int, written: bool = True) -> None:
        """Take in the last `count` tokens of the history: ones that the model wrote, or else a prompt's."""
        if len(self._table) > MOST_ENTRIES:
            self._table = {gram: entry for gram, entry in self._table.items() if entry[1] > 1}
            if len(self._table) > MOST_ENTRIES // 2:
                self._table.clear()
        table = self._table
        for place in range(len(history) - count, len(history)):
            token, matched = history[place], None
            for order in ORDERS:
                if order > place:
                    break
                gram = tuple(history[place - order : place])
                usual, lead = table.get(gram, (token, 0))
                if lead:
                    matched = (order, lead), usual == token
                if usual == token:
                    table[gram] = token, min(lead + 1, SUREST)
                else:
                    table[gram] = (usual, lead - 1) if lead > 1 else (token, 1)
            if matched and written:
                record = self._record[matched[0]]
                record[:] = record[0] * MEMORY + matched[1], record[1] * MEMORY + 1

    def propose(self, history: list[int], most: int, worthwhile: float) -> list[int]:
        """Tokens to follow the history, for as long as the chance that all of them are right is `worthwhile`."""
        recent, draft, chance = history[-ORDERS[-1] :], list[int](), 1.0
        while len(draft) < min(most, LONGEST_DRAFT):
            for order in reversed(ORDERS):
                if order <= len(recent) and (entry := self._table.get(tuple(recent[-order:]))):
                    break
            else:
                break
            right, made = self._record[order, entry[1]]
            chance *= right / made
            if chance < worthwhile:
                break
            draft.append(entry[0])
            recent.append(entry[0])
        return draft

    def dump(self) -> str:
        """A draft changes the shape of a pass, and so its rounding. An exact resume needs the table it came from."""
        return json.dumps([list(self._table.items()), list(self._record.items())])

    @classmethod
    def load(cls, dump: str) -> "Drafter":
        drafter, (table, record) = cls(), json.loads(dump)
        drafter._table.update((tuple(gram), (token, lead)) for gram, (token, lead) in table)
        drafter._record.update(((order, lead), counts) for (order, lead), counts in record)
        return drafter
