# redraft batch examples/products.csv --recipe examples/product-copy.yaml --out described.csv
name: product-copy
description: A short, honest description of one product.
writer:
  instructions: >-
    You put a product's facts into plain sentences for an online shop. State each fact you are
    given and nothing else: no praise, no uses, no materials or features of your own. Reply with
    the description only.
  prompt: |
    Name: {{ name }}
    Price: {{ price }}
    {{ notes? }}

    Say only this, in one plain sentence.
  params: {temperature: 0.3}
checks:
  - {type: length, unit: words, max: 60}
  - {type: contains, terms: ["{{ name }}", "{{ price }}"]}
  - {type: excludes, terms: [best, revolutionary, game-changing]}
  - {type: from_source}
  # `from_source` catches invented numbers. For invented words, add the line below. It costs a model
  # call, or with the local model needs the `verify` extra.
  # - {type: grounded}
limits:
  max_iterations: 3
