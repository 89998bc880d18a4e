name: edit
description: One change to a text that you give it, with the rest left exactly as it is.
writer:
  mode: edit
  instructions: >-
    You are a careful editor. Make the change that the task asks for, wherever it applies, and
    whatever else it takes to keep those sentences correct. Change nothing besides.
critics:
  - name: editor
    bar: 8
    instructions: >-
      Judge the change alone. The rest of the draft is its author's own, and its faults do not count.
    criteria:
      - Makes the change that the task asks for, in every place where it applies
      - Changes nothing that the task does not call for
      - Leaves the changed passages correct, and consistent with the rest
limits:
  max_iterations: 3
