"""The stand-ins in a process of their own. Each reply's id tells how long the server waited before giving it."""

import contextlib
import socket
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from aiohttp import web
from langchain_core.messages import AIMessage

from benchmarks.peers.stand_ins import any_optimizer_brain
from benchmarks.worlds import PLAYBOOKS
from eviskill_graph.testing.agent import AgentBrain
from eviskill_graph.testing.server import build_app
from eviskill_graph.testing.stand_in import AGENT, OPTIMIZER, Answer, StandIn


class _Telling(StandIn):
    def answer(self, *request: Any) -> Answer:
        answer = super().answer(*request)
        return replace(answer, id=f"{answer.id}-{round(answer.delay * 1e6)}")


def latency_of(reply: AIMessage) -> float:
    """The server's own wait. A clock in the client would count our queueing as the provider's time."""
    return int(reply.response_metadata["id"].rpartition("-")[2]) / 1e6


@contextlib.contextmanager
def serving(agent_latency: float, optimizer_latency: float, seed: int = 0) -> Iterator[str]:
    """The base URL of a fresh server on 127.0.0.1."""
    command = [sys.executable, "-m", __name__, str(agent_latency), str(optimizer_latency), str(seed)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2]) as server:
        try:
            if not (url := server.stdout.readline().strip()):
                raise RuntimeError("the stand-in server did not start")
            yield url
        finally:
            server.kill()


if __name__ == "__main__":
    agent = _Telling(AGENT, AgentBrain(PLAYBOOKS), latency=float(sys.argv[1]), seed=int(sys.argv[3]))
    optimizer = _Telling(OPTIMIZER, any_optimizer_brain, latency=float(sys.argv[2]), seed=int(sys.argv[3]))
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", flush=True)
    web.run_app(build_app([agent, optimizer]), sock=listener, backlog=2048, print=None, access_log=None)
