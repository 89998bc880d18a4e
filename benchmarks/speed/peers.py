"""The workload on other engines: `python -m benchmarks.speed.peers NAME`.

Each saves every step to SQLite in the working folder and calls the SDK directly. For each number
that it reads, it does that many runs and prints the process's CPU seconds for them.
"""

import asyncio
import json
import os
import sqlite3
import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypedDict

from google import genai
from google.genai import types

from benchmarks.speed.workload import AT_ONCE, BAR, CRITIC, DRAFTS, MODEL, TASK, WRITER
from redraft.writing.prompts.roles import VERDICT_SCHEMA

Engine = Callable[[range, int], list[str]]
"""Runs these run numbers, so many at once, and returns their final drafts."""

_PLAIN: dict[str, Any] = {
    "automatic_function_calling": types.AutomaticFunctionCallingConfig(disable=True),
    "automatic_continuation": False,
}
WRITING = types.GenerateContentConfig(system_instruction=WRITER, **_PLAIN)
JUDGING = types.GenerateContentConfig(
    system_instruction=CRITIC,
    response_mime_type="application/json",
    response_json_schema=VERDICT_SCHEMA,
    **_PLAIN,
)


@cache
def client() -> genai.Client:
    return genai.Client(vertexai=False)


def write(draft: str, feedback: str) -> str:
    prompt = f"{TASK}\n{draft}\n{feedback}"
    return client().models.generate_content(model=MODEL, contents=prompt, config=WRITING).text


def judge(draft: str) -> dict[str, Any]:
    prompt = f"{TASK}\n{draft}"
    reply = client().models.generate_content(model=MODEL, contents=prompt, config=JUDGING)
    return json.loads(reply.text)


def loop(write: Callable[[str, str], str], judge: Callable[[str], dict[str, Any]]) -> str:
    draft = feedback = ""
    for _ in range(DRAFTS):
        draft = write(draft, feedback)
        verdict = judge(draft)
        if verdict["score"] >= BAR:
            break
        feedback = verdict["feedback"]
    return draft


def on_threads(one: Callable[[int], str]) -> Engine:
    def engine(numbers: range, at_once: int) -> list[str]:
        with ThreadPoolExecutor(at_once) as pool:
            return list(pool.map(one, numbers))

    return engine


def sdk() -> Engine:
    return on_threads(lambda _: loop(write, judge))


def adapter() -> Engine:
    """Redraft's own way of calling the SDK, with no engine around it."""
    from redraft.models.names import resolve
    from redraft.models.pool import Models
    from redraft.schemas.calls import ModelCall, UserTurn
    from redraft.settings import load_settings

    settings = load_settings()
    models, target = Models(100), resolve(settings, MODEL)

    def ask(system: str, text: str, schema: dict[str, Any] | None = None) -> str:
        call = ModelCall(system=system, turns=[UserTurn(text=text)], response_schema=schema)
        return models.call(target, call).turn.text

    return on_threads(
        lambda _: loop(
            lambda draft, feedback: ask(WRITER, f"{TASK}\n{draft}\n{feedback}"),
            lambda draft: json.loads(ask(CRITIC, f"{TASK}\n{draft}", VERDICT_SCHEMA)),
        )
    )


class State(TypedDict):
    draft: str
    feedback: str
    score: int
    drafts: int


def langgraph() -> Engine:
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import END, START, StateGraph

    def writer(state: State) -> dict[str, Any]:
        return {"draft": write(state["draft"], state["feedback"]), "drafts": state["drafts"] + 1}

    def critic(state: State) -> dict[str, Any]:
        verdict = judge(state["draft"])
        return {"feedback": verdict["feedback"], "score": verdict["score"]}

    def route(state: State) -> str:
        return END if state["score"] >= BAR or state["drafts"] >= DRAFTS else "writer"

    graph = StateGraph(State).add_node(writer).add_node(critic)
    graph.add_edge(START, "writer").add_edge("writer", "critic")
    graph.add_conditional_edges("critic", route)
    saver = SqliteSaver(sqlite3.connect("langgraph.sqlite", check_same_thread=False))
    app = graph.compile(checkpointer=saver)

    def one(number: int) -> str:
        start = State(draft="", feedback="", score=0, drafts=0)
        config = {"configurable": {"thread_id": str(number)}}
        return app.invoke(start, config, durability="sync")["draft"]

    return on_threads(one)


def dbos() -> Engine:
    from dbos import DBOS

    DBOS(
        config={
            "name": "peer",
            "system_database_url": "sqlite:///dbos.sqlite",
            "log_level": "ERROR",
        }
    )
    writing, judging = DBOS.step()(write), DBOS.step()(judge)

    @DBOS.workflow()
    def one(number: int) -> str:
        return loop(writing, judging)

    DBOS.launch()
    return on_threads(one)


def adk() -> Engine:
    from google.adk import Context, Runner, Workflow
    from google.adk.sessions.sqlite_session_service import SqliteSessionService
    from google.adk.workflow import node

    ask = client().aio.models.generate_content

    @node
    async def writer(ctx: Context) -> None:
        prompt = f"{TASK}\n{ctx.state.get('draft', '')}\n{ctx.state.get('feedback', '')}"
        ctx.state["draft"] = (await ask(model=MODEL, contents=prompt, config=WRITING)).text
        ctx.state["drafts"] = ctx.state.get("drafts", 0) + 1

    @node
    async def critic(ctx: Context) -> None:
        reply = await ask(model=MODEL, contents=f"{TASK}\n{ctx.state['draft']}", config=JUDGING)
        verdict = json.loads(reply.text)
        ctx.state["feedback"] = verdict["feedback"]
        if verdict["score"] < BAR and ctx.state["drafts"] < DRAFTS:
            ctx.route = "again"

    workflow = Workflow(name="loop", edges=[("START", writer, critic), (critic, {"again": writer})])
    # As LangGraph's saver does for itself. Without it, 100 runs at once find the file locked.
    sqlite3.connect("adk.sqlite").execute("PRAGMA journal_mode=WAL").connection.close()
    sessions = SqliteSessionService("adk.sqlite")
    runner = Runner(app_name="peer", node=workflow, session_service=sessions)
    message = types.Content(role="user", parts=[types.Part(text=TASK)])

    async def one(slots: asyncio.Semaphore) -> str:
        async with slots:
            session = await sessions.create_session(app_name="peer", user_id="u")
            draft = ""
            async for event in runner.run_async(
                user_id="u", session_id=session.id, new_message=message
            ):
                draft = event.actions.state_delta.get("draft", draft)
            return draft

    async def many(numbers: range, at_once: int) -> list[str]:
        slots = asyncio.Semaphore(at_once)
        return await asyncio.gather(*(one(slots) for _ in numbers))

    events = asyncio.new_event_loop()
    return lambda numbers, at_once: events.run_until_complete(many(numbers, at_once))


ENGINES = {"sdk": sdk, "adapter": adapter, "langgraph": langgraph, "dbos": dbos, "adk": adk}


def main(name: str) -> None:
    engine, done = ENGINES[name](), 0
    client()
    for runs in map(int, sys.stdin):
        cpu, started = time.process_time(), time.monotonic()
        drafts = engine(range(done, done + runs), AT_ONCE)
        figures = {"cpu": time.process_time() - cpu, "wall": time.monotonic() - started}
        assert len(drafts) == runs and all(each.startswith(f"Draft {DRAFTS}.") for each in drafts)
        print(json.dumps(figures), flush=True)
        done += runs


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except Exception:
        traceback.print_exc()
    os._exit(0)  # a peer's threads can keep its process alive
