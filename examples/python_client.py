"""Submit a run, follow it, and print the best draft: python examples/python_client.py"""

from redraft import Client

with Client() as client:
    run = client.submit(
        "Announce our new kettle, which costs 39 EUR",
        recipe="tweet",
        checks=[{"type": "contains", "terms": ["39 EUR"]}],
        limits={"max_iterations": 3},
    )
    for event in run.events():
        if event.type == "draft.made":
            print(f"draft {event.iteration}: {event.data['text']}")
    result = run.result()

print(f"{result.status} ({result.reason}), score {result.score}")
print(result.output or result.error)
