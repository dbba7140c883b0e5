"""The order in which episodes run changes nothing that a run keeps."""

from types import SimpleNamespace

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from eviskill_graph import Settings, Skill, Task
from eviskill_graph.nodes.episodes import Episodes, unscored
from eviskill_graph.runtime.journal import Journal
from eviskill_graph.runtime.meter import Meter
from eviskill_graph.runtime.session import Session


@pytest.mark.parametrize("cut_short", [0, 1])
async def test_scores_stand_in_the_order_of_their_repeats(monkeypatch, cut_short):
    session = Session(Meter(Journal(InMemorySaver(), "run"), Settings(), {}), 1, "validate", lambda _: None, {})
    episodes, twice, started = Episodes(session, SimpleNamespace(max_steps=5), None, {}), [Task("t", "Go.")] * 2, []

    async def play(place, job):
        started.append(place.repeat)
        return SimpleNamespace(score=float(place.repeat))

    monkeypatch.setattr(episodes, "play", play)
    side = unscored(Skill("Be brief."), twice)
    session.journal.write(episodes.next_places("validate", side, twice)[cut_short][0].key, "step", "its reply")
    await episodes.sample("validate", [(side, twice)])
    assert (started[0], side.scores) == (cut_short, {"t": [0.0, 1.0]})
