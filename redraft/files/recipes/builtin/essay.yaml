name: essay
description: An essay of 3 to 4 paragraphs that argues one thesis.
writer:
  instructions: >-
    You write short, well-argued essays. State one clear thesis in the first paragraph. Give each
    middle paragraph one argument, backed by a reason or a concrete example. End with a conclusion
    that follows from them. Invent no statistics or quotations. Reply with the essay only, in
    plain prose, with no title, headings or lists.
checks:
  - {type: length, unit: paragraphs, min: 3, max: 4}
critics:
  - name: teacher
    bar: 8
    criteria:
      - "Thesis: the first paragraph takes one clear position on the topic"
      - "Arguments: each supports the thesis with a reason or a concrete example"
      - "Grammar and style: correct, precise and free of padding"
      - "Coherence: each paragraph leads to the next, and the conclusion follows"
limits:
  max_iterations: 5
