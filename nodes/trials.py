"""Trigger-range replay and its evaluation (C.3), the same before consolidation and after a rejection."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from eviskill_graph.agents.jobs import Job
from eviskill_graph.evidence.card import TriggerRange
from eviskill_graph.evidence.selection import Rollout, regression_ranges, shuffled, trigger_ranges
from eviskill_graph.evidence.trajectory import Trajectory
from eviskill_graph.evidence.trial import (
    Comparison,
    Purpose,
    Replay,
    Ruling,
    Stage,
    Trial,
    acts_as_recorded,
    for_removal,
    from_scores,
    went_wrong,
)
from eviskill_graph.nodes.context import Run
from eviskill_graph.optimizer.judge import case, judge
from eviskill_graph.optimizer.mend import applicable
from eviskill_graph.runtime.concurrency import each
from eviskill_graph.runtime.tape import Place
from eviskill_graph.skill.document import Skill
from eviskill_graph.skill.edit import EditError
from eviskill_graph.state import State

_PASSED_TO_CHOOSE_FROM = 24
Passed = Sequence[tuple[Rollout, Trajectory]]
Replayed = tuple[str, Trajectory]
"""A replay, after its key in the journal."""


def base_of(state: State, stage: Stage) -> Skill:
    """The skill that an edit is tried on: the working one, or after a rejection the validated one."""
    return Skill(state.epoch.working if stage == "replay" else state.epoch.base)


async def admitted(run: Run, base: Skill, trial: Trial) -> Trial:
    """The trial with an edit that applies to `base`, mended if need be, or else with a rejection."""
    try:
        return replace(trial, edit=await applicable(run.optimizer, base, trial.edit, run.apply))
    except EditError as error:
        return replace(trial, ruling=Ruling("reject", str(error), "guard"))


async def hold(state: State, run: Run, trials: Sequence[Trial]) -> tuple[Trial, ...]:
    """Replay and rule on each trial that has no ruling yet."""
    passed = await _passed(state, run) if any(trial.ruling is None for trial in trials) else []

    async def decide(trial: Trial) -> Trial:
        trial = await _try(state, run, trial, passed)
        assert trial.ruling
        ruling = trial.ruling
        run.session.emit("verdict", edit=trial.edit.id, decision=ruling.decision, reason=ruling.reason, by=ruling.by)
        return trial

    decided = iter(await run.session.map([trial for trial in trials if trial.ruling is None], decide))
    return tuple(trial if trial.ruling else next(decided) for trial in trials)


async def comparisons_of(run: Run, replays: Sequence[Replay]) -> list[Comparison]:
    async def load(replay: Replay) -> Comparison:
        control = await run.trajectory(replay.control) if replay.control else None
        return Comparison(
            replay, await run.trajectory(replay.range.episode), await run.trajectory(replay.episode), control
        )

    return [await load(replay) for replay in replays]


async def _try(state: State, run: Run, trial: Trial, passed: Passed) -> Trial:
    settings, base = run.settings, base_of(state, trial.stage)
    if not settings.replay_ranges:
        return replace(trial, ruling=Ruling("accept", "Replay is turned off.", "none"))
    replayer, may_reflect = _Replayer(run, trial, base, base.apply(trial.edit)), not trial.reflected
    ranges = trigger_ranges(trial.edit, state.cards, settings.replay_ranges)
    if settles := settings.settle_by_score and not trial.prunes:
        # The shortest of the newest ranges first. In doubt, the rest; and where there are too few, the same again.
        ranges.sort(key=lambda cited: (-cited.epoch, cited.end - cited.start))
        cycle = [partial(replayer.trigger, cited, n) for n in range(settings.replay_ranges) for cited in ranges]
        first, second = cycle[:1], cycle[1 : settings.replay_ranges]
    else:
        first, second = [partial(replayer.trigger, cited, 0) for cited in ranges], []
    if not trial.prunes:
        first += [
            partial(replayer.regression, r) for r in regression_ranges(trial.edit, passed, settings.regression_ranges)
        ]

    comparisons: list[Comparison] = []
    ruling: Ruling | None = None
    for wanted in (first, second):
        comparisons += filter(None, await each(wanted, lambda compare: compare(), len(wanted)))
        if settles and (ruling := from_scores(comparisons, may_reflect=may_reflect, final=wanted is second)):
            break
    trial = replace(trial, replays=tuple(comparison.replay for comparison in comparisons))

    if not any(comparison.replay.purpose == "trigger" for comparison in comparisons):
        ruling = Ruling("inconclusive", "The state before the cited steps could not be rebuilt.", "none")
    elif trial.prunes:
        ruling = for_removal(comparisons)
    elif ruling is None:
        evidence = case(trial.edit, [state.cards[card] for card in trial.edit.cards], comparisons)
        ruling = await judge(run.optimizer, base, evidence, may_reflect=may_reflect)
    return replace(trial, ruling=ruling)


@dataclass(frozen=True)
class _Replayer:
    """Its comparisons are None where the replay diverged, which counts neither for the edit nor against it."""

    run: Run
    trial: Trial
    base: Skill
    edited: Skill

    async def trigger(self, cited: TriggerRange, repeat: int) -> Comparison | None:
        skills = [self.edited, self.base] if self.run.settings.control or self.trial.prunes else [self.edited]
        slack = self.run.settings.replay_slack
        found = await each(skills, lambda skill: self._under(skill, cited, slack, repeat), 2)
        return await self._compared(cited, "trigger", *found)

    async def regression(self, cited: TriggerRange) -> Comparison | None:
        """One step. Only an agent that acts differently is sampled again, and followed to see how it fares."""
        found, control, slack = await self._under(self.edited, cited, 0, 0), None, self.run.settings.replay_slack
        if found and not acts_as_recorded(await self.run.trajectory(cited.episode), found[1]):
            found = await self._under(self.edited, cited, slack, 1)
        if found and went_wrong(found[1]) and self.run.settings.control:
            control = await self._under(self.base, cited, slack, 1)  # was it the edit, or luck?
        return await self._compared(cited, "regression", found, control)

    async def _under(self, skill: Skill, cited: TriggerRange, slack: int, repeat: int) -> Replayed | None:
        run, steps = self.run, cited.end - cited.start + 1 + slack
        # Nothing in the place names the edit, so all edits on a range share one control.
        part = f"{cited.epoch}:{cited.start}-{cited.start + steps - 1}"
        place = Place(run.session.epoch, self.trial.stage, skill.hash, cited.task, part, repeat=repeat)
        source = await run.trajectory(cited.episode)
        job = Job(run.task[cited.task], skill, source=source, start=cited.start, steps=steps)
        found = await run.episodes.attempt(place, job, out_of=len(run.tasks.train))
        return (place.key, found) if found and found.ending != "diverged" else None

    async def _compared(
        self, cited: TriggerRange, purpose: Purpose, with_edit: Replayed | None, without: Replayed | None = None
    ) -> Comparison | None:
        if with_edit is None:
            return None
        key, control = without or (None, None)
        source = await self.run.trajectory(cited.episode)
        return Comparison(Replay(cited, purpose, with_edit[0], key), source, with_edit[1], control)


async def _passed(state: State, run: Run) -> Passed:
    if not run.settings.regression_ranges:
        return []
    rollouts = [rollout for rollout in run.rollouts.latest.values() if rollout.score == 1 and rollout.steps]
    chosen = shuffled(rollouts, run.settings.seed, state.epoch.number)[:_PASSED_TO_CHOOSE_FROM]
    return [(rollout, await run.trajectory(rollout.episode)) for rollout in chosen]
