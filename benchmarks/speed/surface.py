"""Start-up, and every public function and command on a small and a large run of the demo's desk."""

import contextlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

import eviskill_graph as public
from benchmarks.speed.plan import Plan, isolated, load, peak_megabytes, table
from eviskill_graph.demo import STARTING_SKILL, desk_agent, desk_tasks
from eviskill_graph.testing import StandInAgent, StandInOptimizer

_COMMAND = (sys.executable, "-m", "eviskill_graph")
_PAUSED = 3
_CONFIG = """\
agent = "eviskill_graph.demo:desk_agent"
train = "train.jsonl"
val = "val.jsonl"
test = "test.jsonl"
skill = "SKILL.md"
model = "stand-in-agent"
optimizer = "stand-in-optimizer"
"""


def _shown(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.{0 if seconds >= 0.01 else 1}f} ms"


class _Times(dict[str, str]):
    @contextlib.contextmanager
    def of(self, name: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self[name] = _shown(time.perf_counter() - began)


def startup(plan: Plan) -> str:
    def seconds(*command: str) -> float:
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - began

    def beyond(loaded: str, statement: str) -> float:
        code = f"import time; {loaded}; began = time.perf_counter(); {statement}; print(time.perf_counter() - began)"
        return float(subprocess.check_output([sys.executable, "-c", code]))

    langgraph, langchain = "import langgraph.graph", "from langchain.agents import create_agent"
    cases = {"`eviskill --help`": lambda: seconds(*_COMMAND, "--help")} | {
        f"`{statement}`, after `{loaded}`": lambda pair=(loaded, statement): beyond(*pair)
        for loaded, statement in (
            (langgraph, "import eviskill_graph"),
            (langgraph, "from eviskill_graph import evolve"),
            (langchain, "from eviskill_graph import SkillMiddleware"),
        )
    }
    medians = {name: statistics.median(case() for _ in range(plan.repeats)) for name, case in cases.items()}
    return table("Start-up|Time|Load", ([name, _shown(median), load()] for name, median in medians.items()))


async def reading(folder: Path) -> dict[str, str]:
    times, (load_run, why, write_report) = _Times(), (public.load_run, public.why, public.write_report)
    with times.of("`load_run`"):
        result = await load_run(folder)
    with times.of("`str(result)` and `result.to_json()`"):
        str(result), result.to_json()
    with times.of("`why`"):
        str(await why(folder))
    with times.of("`why`, with one line's evidence"):
        str(await why(folder, len(result.skill.text.strip().splitlines())))
    with times.of("`write_report`"):
        await write_report(folder)
    return times


async def _functions(plan: Plan, scale: int, home: Path) -> dict[str, str]:
    for name in public.__all__:
        getattr(public, name)  # `startup` times the imports
    times, (train, val, test), optimizer = _Times(), desk_tasks(scale), StandInOptimizer()
    agent, tasks, store = desk_agent(StandInAgent()), [*train, *val, *test], InMemoryStore()
    options = {"optimizer": optimizer, "test": test, "skill": STARTING_SKILL, "run_dir": home / "python"}
    for name in ("`evolve`", "`evolve`, of a finished run"):
        with times.of(name):
            result = await public.evolve(agent, train, val, progress=False, **options, **plan.settings)
    assert result.status not in ("paused", "failed"), result.reason
    times["`evolve`"] += f", {result.usage.calls:,} calls, {peak_megabytes():,.0f} MB"
    with times.of("`build_graph`"):
        public.build_graph(agent, optimizer)
    with times.of("`evaluate`, on the validation tasks"):
        await public.evaluate(agent, val, result.skill)
    with times.of("`compare`, two skills on those"):
        await public.compare(agent, val, {"before": result.start, "after": result.skill})
    with times.of("`draft_skill`"):
        await public.draft_skill(agent, train, optimizer=optimizer)
    times |= await reading(home / "python")
    with times.of("`load_tasks`, all three files"):
        for split in ("train", "val", "test"):
            public.load_tasks(home / f"{split}.jsonl")
    examples = [SimpleNamespace(id=t.id, inputs={"text": t.input}, outputs=None, metadata={}) for t in tasks]
    with times.of("`from_langsmith`, as many"):
        public.from_langsmith(examples)
    talker = create_agent(StandInAgent(), checkpointer=InMemorySaver())
    for task in val:
        await talker.ainvoke({"messages": [("user", task.input)]}, {"configurable": {"thread_id": task.id}})
    with times.of("`load_threads` (and so `recorded_task`), one per validation task"):
        await public.load_threads(talker, {task.id: 1.0 for task in val})
    with times.of("`exact_match` and `contains`, once per task"):
        for scorer in (public.exact_match("answer"), public.contains("answer")):
            for task in tasks:
                await scorer(public.Task(task.id, task.input, task.id), {"answer": task.input})
    with times.of("`publish` and `rollback`"):
        await public.publish(store, "desk", result)
        await public.rollback(store, "desk")
    with times.of("`Skill.apply`, `.save` and `.load`"):
        result.skill.apply(public.Edit("append", content="- Be brief.")).save(home / "brief.md")
        public.Skill.load(home / "brief.md")
    with times.of("`export_skill`"):
        public.export_skill(result.skill, home / "support-desk")
    with times.of("`chat_model`, with its imports"):
        public.chat_model("any", base_url="http://127.0.0.1:1/v1")  # it is never called
    return times | await _conversing(tasks)


async def _conversing(tasks: list[public.Task]) -> dict[str, str]:
    """Each is built, and then called for every task. The model only parrots, so the time is ours and LangChain's."""
    times, model = _Times(), GenericFakeChatModel(messages=itertools.repeat("Score: 7"))
    said = {task.id: {"messages": [HumanMessage(task.input), AIMessage("Done.")]} for task in tasks}
    builders = {
        "rubric": lambda: public.rubric(model, "Is it polite?"),
        "simulated_user": lambda: public.simulated_user(model),
        "scripted_user": lambda: public.scripted_user,
    }
    scripted = [replace(task, metadata={"turns": ["Thank you."]}) for task in tasks]
    for name, build in builders.items():
        with times.of(f"`{name}`, once per task"):
            function = build()
            for task in scripted:
                assert await function(task, said[task.id])
    with times.of("`with_skill`, one call per task"):
        skilled = public.with_skill(model, STARTING_SKILL)
        for task in tasks:
            await skilled.ainvoke(task.input)
    return times


def _commands(plan: Plan, scale: int, home: Path) -> dict[str, str]:
    times, settings = _Times(), "".join(f" --set {name}={value}" for name, value in plan.settings.items())

    def command(line: str, extra: str = "", expected: int = 0) -> float:
        """Its peak memory in megabytes."""
        with tempfile.TemporaryFile("w+") as output, times.of(f"`eviskill {line}`"):
            process = subprocess.Popen([*_COMMAND, *f"{line} {extra}".split()], cwd=home, stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            assert process.returncode == expected, output.read()
        return usage.ru_maxrss * 1024 / 1e6

    peak = command("demo", f"--run-dir demo --scale {scale}{settings}")
    times["`eviskill demo`"] += f", {peak:,.0f} MB"
    command("init", "new")
    command("check")
    command("run --max-calls 50", "--run-dir capped", _PAUSED)
    command("resume --max-calls 100", "capped", _PAUSED)
    command("eval --split val")
    for name in ("show", "why", "report"):
        command(name, "demo")
    command("export", "demo support-desk")
    return times


def _at_each_scale(plan: Plan, title: str, measure: object) -> str:
    columns = []
    for scale in plan.scales:
        with tempfile.TemporaryDirectory() as name:
            home = Path(name)
            for split, tasks in zip(("train", "val", "test"), desk_tasks(scale), strict=True):
                rows = ({k: v for k, v in asdict(task).items() if k != "metadata"} | task.metadata for task in tasks)
                (home / f"{split}.jsonl").write_text("\n".join(map(json.dumps, rows)))
            (home / "eviskill.toml").write_text(_CONFIG)
            STARTING_SKILL.save(home / "SKILL.md")
            columns.append(isolated(measure, plan, scale, home) | {"Load average at the end": load()})
    head = "|".join([title, *(f"Scale {scale}" for scale in plan.scales)])
    return table(head, ([name, *(column[name] for column in columns)] for name in columns[0]))


def functions(plan: Plan) -> str:
    return _at_each_scale(plan, "Function", _functions)


def commands(plan: Plan) -> str:
    return _at_each_scale(plan, "Command", _commands)
