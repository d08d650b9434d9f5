"""The decision as data, which pages show and an exported job carries out."""

from dataclasses import dataclass, field
from typing import Any, Literal

Decision = Literal["continue", "race", "clone", "restart", "repair"]


@dataclass(frozen=True)
class Change:
    """One thing to alter in the next job. docs/advice.md gives the `values` of each kind."""

    kind: Literal["starts", "workers", "actions", "reward", "hyperparameters"]
    name: str  # As it reads after "clone it with".
    text: str
    evidence: str
    values: dict[Any, Any] = field(default_factory=dict)
    code: str = ""  # Lines to paste into the reward function, indented for its body.

    def __str__(self) -> str:
        words = f"{self.text} Why: {self.evidence}"
        return f"{words}\n\n{self.code}\n" if self.code else words


@dataclass(frozen=True)
class NextStep:
    """What to do with a model now. `text` says it in two sentences."""

    label: str  # The model and job.
    action: Decision
    text: str
    checkpoint: int | None = None  # The one to race or clone. It still exists.
    alias: str | None = None  # "best" or "last", if the simulator calls that checkpoint so.
    changes: tuple[Change, ...] = ()
    how: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def changes_heading(self) -> str:
        return "To go faster afterwards, in a clone" if self.action == "race" else "What to change"

    def __str__(self) -> str:
        parts, changes = [self.label, self.text], [str(change) for change in self.changes]
        lists = {self.changes_heading: changes, "How": self.how, "Notes": self.notes}
        for heading, lines in lists.items():
            if lines:
                parts.append("\n".join([f"{heading}:", *(f"- {line}" for line in lines)]).rstrip())
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        from analysis_helpers.topics.advice.cards import decision_card

        return decision_card(self).markup
