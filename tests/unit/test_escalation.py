"""When the dispatcher hands a run to the stronger model."""

from redraft.dispatcher import signals
from redraft.schemas.calls import ModelTurn, ToolCall, ToolResult, ToolSpec
from tests.support.simulation import Simulation


def test_it_comes_after_that_many_drafts_and_adds_none():
    sim = Simulation(escalate_after=2, max_iterations=3)
    sim.write("a", failed=1)
    assert not sim.run.escalated
    sim.write("b", failed=1)
    assert sim.run.escalated and not sim.run.fresh
    sim.write("c", failed=1)
    assert sim.ending == ("budget_exceeded", "iterations")


def test_a_stall_escalates_once_and_the_counts_start_again():
    sim = Simulation(escalate_after=9, max_iterations=9, max_repeats=2)
    for _ in range(3):
        sim.write("a", failed=1)
    assert (sim.run.escalated, sim.run.repeats, sim.due) == (True, 0, ["refine"])
    for _ in range(2):
        sim.write("a", failed=1)
    assert sim.ending == ("stalled", "repeated_draft")


def test_scores_that_stop_rising_escalate():
    sim = Simulation(escalate_after=9, patience=1)
    sim.write("a", 6)
    sim.write("b", 5)
    assert (sim.run.escalated, sim.run.no_progress, sim.due) == (True, 0, ["refine"])


def test_a_repeated_tool_call_escalates_within_the_draft():
    sim = Simulation(escalate_after=2)
    tools = {"look": ToolSpec(name="look", parameters={}, read_only=True)}
    while not (sim.run.escalated or sim.run.ended):
        sim.do(
            signals.Proposal(ModelTurn(calls=[ToolCall(name="look", arguments={})]), tools, [""])
        )
        sim.do(ToolResult(text="same"), spend=None)
    assert (sim.run.escalated, sim.due) == (True, ["draft"])
