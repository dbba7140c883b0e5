"""Our own CPU per model call: a rollout with its SQLite journal, less the same episodes with no run around them.

Calls wait for the server as in any run. With instant replies they would fall into step, and share every commit.
"""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from statistics import median

from benchmarks.speed import agents
from benchmarks.speed.plan import Plan, isolated, load, table
from benchmarks.speed.server import serving
from benchmarks.speed.wall import CONCURRENCY, finished
from eviskill_graph import Event, Settings, Task, chat_model
from eviskill_graph.runtime.concurrency import each
from eviskill_graph.testing.stand_in import AGENT


class _Enough(Exception):
    pass


async def _bare(plan: Plan, kind: str) -> float:
    world = plan.world()
    with serving(*plan.latencies) as url:
        graph = agents.graph(kind, world, chat_model(AGENT, base_url=url))

        async def play(task: Task) -> int:
            with world.fresh(task):
                given = {"messages": [{"role": "user", "content": task.input}]}
                state = await (graph(task.input) if kind == "light" else graph.ainvoke(given))
                await world.score(task, state)
            return sum(message.type == "ai" for message in state["messages"])

        await play(min(world.test, key=lambda task: len(task.input)))  # the client loads much on its first call
        began = time.process_time()
        count = sum(await each([*world.train, *world.val], play, CONCURRENCY))
        return (time.process_time() - began) / count


async def _in_a_run(plan: Plan, kind: str) -> float:
    world, clock, counts = plan.world(), [], []

    def listen(event: Event) -> None:
        if event["type"] == "usage":
            counts.append(event["calls"])
        if event["stage"] == "rollout" and event["type"] in ("stage_started", "stage_ended"):
            clock.append(time.process_time())
        if len(clock) == 2:
            raise _Enough

    with serving(*plan.latencies) as url, contextlib.suppress(_Enough):
        model = chat_model(AGENT, base_url=url)
        await model.ainvoke("Hello.")
        settings = Settings(**plan.settings).replace(rollout_round=None)
        await finished(world, agents.agent(kind, world, model), model, settings, progress=listen)
    return (clock[1] - clock[0]) / counts[-1]


def cpu(plan: Plan) -> str:
    plan, rows = replace(plan, tasks=(plan.tasks[0] // 2, plan.tasks[1] // 2, plan.tasks[2])), []

    def pair(kind: str) -> tuple[float, float, float]:
        """Side by side, since a shared machine's speed drifts by more than the difference."""
        with ThreadPoolExecutor() as pool:
            bare, whole = pool.map(lambda measure: 1000 * isolated(measure, plan, kind), (_bare, _in_a_run))
        return bare, whole, whole - bare

    for kind in agents.KINDS:
        columns = list(zip(*(pair(kind) for _ in range(plan.repeats)), strict=True))
        spread = f"{min(columns[-1]):.2f} to {max(columns[-1]):.2f} ms"
        rows.append([kind, *(f"{median(column):.2f} ms" for column in columns), spread, load()])
    return table("CPU per model call|Client and agent alone|In a run|Ours|Range|Load", rows)
