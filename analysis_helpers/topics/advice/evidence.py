"""Why a change is advised, in plain figures. Intervals are left to the findings."""

from analysis_helpers.run.run import Run
from analysis_helpers.topics.advice.findings import findings
from analysis_helpers.topics.finding import answer_and_figures, exits_words
from analysis_helpers.topics.reward.alignment import QUICKER
from analysis_helpers.topics.training.performance import late_tally

# The size of each topic's estimate, as it reads after the answer that calls for a change.
FIGURES = {
    "actions": "That is {:.0f}% of steps.",
    "exits": "It fails there in {:.0f}% of passes.",
    "reward_alignment": f"Driving {QUICKER}% quicker earns {{:.0f}}% less.",
    "steering": "Its steering swings by {:.0f}° each way.",
    "time_loss": "That costs {:.2f} s a lap.",
    "tracks": "For the distance, it fails there {:.1f} times as often as elsewhere.",
}


def found(run: Run, topic: str, verdict: str) -> str:
    """A finding's answer and figure if it has this verdict, or else nothing."""
    rows = findings(run).query("topic == @topic and verdict == @verdict")
    return "".join(
        f"{answer_and_figures(row.text)[0]} {FIGURES[topic].format(abs(row.estimate))}"
        for row in rows.itertuples()
    )


def failures(run: Run) -> str:
    late = late_tally(run)
    did = exits_words(late["exits"], late["crashes"])
    return f"In its last {late['episodes']:,.0f} episodes it {did}."
