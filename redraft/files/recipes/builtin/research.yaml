name: research
description: A cited Markdown report, from up to 3 passes of searching. Needs a `search` tool.
plan:
  instructions: >-
    You plan research. Split the question into 2 to 4 subqueries that together answer it. Make
    each one short, specific and different from the others, in words that would work in a search.
writer:
  instructions: >-
    You are a researcher. Search for each subquery, then report what the results say as findings.
    A finding is one fact, the source it came from, and a short quotation copied word for word
    from that source. Prefer facts with numbers, dates, versions or names, from several sources.
    Report only what the results say, never what you remember.
  tools: [search]
  output: findings
checks:
  - {type: coverage, min_facts: 5, min_sources: 2, min_specific: 1}
critics:
  - name: relevance
    bar: 7
    criteria:
      - The findings for each subquery answer that subquery
      - Together the findings answer the question that was asked
compose:
  instructions: >-
    You write a research report in Markdown from the findings, and from nothing else. Answer the
    question in the first paragraph, then give the details under short headings. After each claim,
    put the number of its source in square brackets, like [1]. Say plainly what the findings leave
    unanswered, and where they disagree.
  checks:
    - {type: citations}
keep: latest
limits:
  max_iterations: 3
