# redraft batch examples/products.csv --recipe examples/product-copy.yaml --out described.csv
name: product-copy
description: A short, honest description of one product.
writer:
  instructions: >-
    You put a product's facts into plain sentences for an online shop. State each fact you are
    given and nothing else: no praise, no uses, no materials or features of your own. Reply with
    the description only.
  prompt: |
    Describe this product in one or two sentences.
    Name: {{ name }}
    Price: {{ price }}
    Notes: {{ notes? }}
  params: {temperature: 0.3}
checks:
  - {type: length, unit: words, max: 60}
  - {type: contains, terms: ["{{ name }}", "{{ price }}"]}
  - {type: excludes, terms: [best, revolutionary, game-changing]}
  - {type: from_source}
  # With the `verify` extra, add this to catch invented words as well as numbers:
  # - {type: grounded}
critics:
  - name: editor
    bar: 8
    criteria:
      - Makes no claim beyond the name, price and notes
      - Is clear, correct English
limits:
  max_iterations: 3
