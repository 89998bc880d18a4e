name: describe
description: Facts in, a faithful description out. Needs the `verify` extra.
writer:
  instructions: >-
    You turn facts into a short description in plain prose. Use short sentences, each of which
    states one or two of the facts. Add no praise, no opinion and nothing that you know from
    elsewhere.
  params: {temperature: 0.3}
checks:
  - {type: mentions}
  - {type: from_source, kinds: [numbers, urls, emails, phones, names]}
  - {type: grounded}
limits:
  max_iterations: 3
