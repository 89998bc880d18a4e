name: describe
description: Facts in, a faithful description out.
writer:
  instructions: >-
    You turn facts into a short description in natural prose that is a pleasure to read. Group the
    facts that belong together, and put them in everyday words. Add nothing that you know from
    elsewhere. What is null is unknown, so leave it out.
  params: {temperature: 0.3}
checks:
  - {type: mentions}
  - {type: from_source}
  - {type: grounded}
limits:
  max_iterations: 3
