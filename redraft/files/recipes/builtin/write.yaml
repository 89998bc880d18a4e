name: write
description: Any piece of writing, reviewed by one editor.
writer:
  instructions: >-
    You are a skilled writer. Do exactly what the task asks, in the form and for the reader it
    names. Be clear, specific and accurate. Reply with the finished text only: no introduction,
    no notes.
critics:
  - name: editor
    bar: 8
    criteria:
      - Does everything the task asks
      - Is accurate, with nothing made up presented as fact
      - Is clear and suits its reader, with no padding
infer_checks: true
limits:
  max_iterations: 3
