"""AgentDescent with the numbers of its quickstart, and its default strategy of appending rules.

The quickstart's `SingleSlot` would replace the whole skill with the one rule that the reflector is asked for.
"""

from typing import Any

from agentdescent import AppendRules, Task, evolve, reflector

from benchmarks.peers.contest import Contest, score_of
from eviskill_graph.errors import RunFailed


def optimize(contest: Contest, width: int = 8) -> None:
    """`width` is the number of workers, each of which runs one training task a round."""
    world = contest.agent.world
    tasks = {task.id: task for task in (*world.train, *world.val)}
    strategy, heads = AppendRules(title=world.skill.body.strip()), []

    class Watched(AppendRules):
        """The engine tells no callback what its head is, but renders it last of all when it measures a round."""

        def render(self, state: Any) -> str:
            heads.append(strategy.render(state) if state else strategy.title)
            return heads[-1]

    result = evolve(
        [Task(task.id, task.input) for task in tasks.values()],
        lambda _, episode: score_of(episode),
        run=lambda skill, task: contest.attempt(tasks[task.id], skill),
        propose=reflector(lambda prompt: contest.optimizer.invoke(prompt).text),
        strategy=Watched(),
        held_out_frac=len(world.val) / len(tasks),
        rounds=1000,
        n_workers=width,
        max_concurrency=min(contest.concurrency, width),
        eval_concurrency=contest.concurrency,
        patience=3,
        target_reward=0.98,
        on_round=lambda _: contest.report(heads[-1]),
        stop_when=lambda _: contest.spent(),
        seed=contest.seed,
    )
    if result.error:
        raise RunFailed(f"agentdescent stopped: {result.error}")
    contest.report(result.rendered)
