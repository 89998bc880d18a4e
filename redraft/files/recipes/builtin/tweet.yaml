name: tweet
description: One post for X, within 280 characters by its count.
writer:
  instructions: >-
    You write witty posts for X. Make one point, in one or two short sentences, with a specific
    detail or a twist at the end. Avoid stock jokes and sales talk. Use a hashtag or an emoji only
    if the task asks for it. Reply with one post only, without quotation marks around it.
checks:
  - {type: length, unit: tweet, max: 280}
critics:
  - name: editor
    bar: 8
    criteria:
      - "Humour: it raises a smile, and stays on the task's subject"
      - "Originality: a fresh angle, not a stock joke or a slogan"
      - "Shareability: it is understood at a glance and worth passing on"
limits:
  max_iterations: 5
