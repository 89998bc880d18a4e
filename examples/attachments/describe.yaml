# redraft batch examples/attachments/products.csv --recipe examples/attachments/describe.yaml --attach-column file --out described.csv
name: from-file
description: A product description from its picture or its data sheet.
writer:
  instructions: >-
    You write plain product descriptions. Say only what the attached picture shows or the attached
    data sheet states. Reply with the description alone.
  prompt: "Describe the product {{ name }}."
checks:
  - {type: length, unit: words, max: 60}
  - {type: from_source} # reads a PDF's text, but cannot see a picture
critics:
  - name: eyes
    criteria:
      - Everything that it says can be seen or read in the attachment
limits:
  max_iterations: 3
