"""Lines 5 and 6: run the training tasks under the working skill."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from eviskill_graph.agents.jobs import Job
from eviskill_graph.agents.threads import is_recorded
from eviskill_graph.evidence.epoch import Epoch
from eviskill_graph.evidence.selection import (
    Rollout,
    Rollouts,
    due,
    enough_failures,
    rounds,
    shuffled,
    spread,
    symptom,
    tasks_of,
)
from eviskill_graph.manifest import rollouts_key
from eviskill_graph.nodes.context import Run
from eviskill_graph.nodes.episodes import Side
from eviskill_graph.nodes.validate import PERFECT, is_perfect
from eviskill_graph.runtime.tape import Place
from eviskill_graph.skill.document import Skill, apply_all
from eviskill_graph.state import State, Update


async def rollout(state: State, run: Run) -> Update:
    number, validated = state.epoch.number + 1, Skill(state.skill)
    working, _, _ = apply_all(validated, state.ledger)
    # The gate will need the starting skill's scores, and they depend on nothing.
    incumbent = Side(validated, {task: list(scores) for task, scores in state.incumbent.items()})
    planned = run.episodes.next_places("validate", incumbent, [t for t in run.tasks.val if not incumbent.scores[t.id]])
    latest, secrets = dict(run.rollouts.latest), set(run.rollouts.secrets)

    async def play(place: Place, job: Job) -> None:
        if place.stage == "validate":
            incumbent.scores[place.task].append((await run.episodes.play(place, job)).score or 0.0)
        elif found := await run.episodes.attempt(place, job, out_of=len(run.tasks.train), replayable=True):
            streak = (latest[place.task].streak if place.task in latest else 0) + 1 if found.succeeded else 0
            about = found.score or 0.0, len(found.steps), symptom(found), streak
            latest[place.task] = Rollout(place.task, number, place.key, *about)
            secrets.update(found.secrets)

    fresh: list[Rollout] = []
    for tasks in _rounds(state, run, number):
        planned += [
            (Place(number, "rollout", working.hash, task), Job(run.task[task], working, run.settings.max_repeats))
            for task in tasks
        ]
        await run.episodes.round(planned, play)
        planned = []
        fresh += [latest[task] for task in tasks if task not in run.episodes.crashed]
        if enough_failures(fresh, run.settings.max_failures):
            break
    await run.journal.save(rollouts_key(number), Rollouts(dict(sorted(latest.items())), tuple(sorted(secrets))))

    scores = [latest[task.id].score for task in run.tasks.train if task.id in latest]
    epoch = Epoch(number, validated.text, working.text, len(fresh), sum(each.score < 1 for each in fresh))
    stop = PERFECT if await is_perfect(run, incumbent) else ""
    return {"epoch": replace(epoch, train_score=fmean(scores)), "incumbent": incumbent.scores, "stop": stop}


def _rounds(state: State, run: Run, number: int) -> list[Sequence[str]]:
    """The tasks that are due, in at least one round. The first has those of tracked edits, and recorded threads."""
    settings, latest = run.settings, run.rollouts.latest
    tasks = [task.id for task in run.tasks.train if not (is_recorded(task) and task.id in latest)]
    always = {*tasks_of(state.tracked, state.cards), *(task.id for task in run.tasks.train if is_recorded(task))}
    if settings.rest_passing and number != run.manifest.first_epoch:
        tasks = due(tasks, latest, number, always)
    if settings.rollout_round is None:
        return [tasks]
    others = shuffled((task for task in tasks if task not in always), settings.seed, number)
    others = spread(others, lambda task: run.task[task].family, len(others))
    others.sort(key=lambda task: latest[task].epoch if task in latest else 0)  # whichever has waited longest
    first, *later = rounds(others, settings.rollout_round) or [[]]
    return [[*(task for task in tasks if task in always), *first], *later]
