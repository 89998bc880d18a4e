# redraft batch examples/products.csv --recipe examples/product-copy.yaml --out described.csv
name: product-copy
description: A short, honest description of one product.
writer:
  instructions: >-
    You write plain, specific product descriptions for an online shop. Use only the facts you are
    given. Reply with the description only.
  prompt: |
    Describe this product in two or three sentences.
    Name: {{ name }}
    Price: {{ price }}
    Notes: {{ notes? }}
checks:
  - {type: length, unit: words, max: 60}
  - {type: contains, terms: ["{{ name }}", "{{ price }}"]}
  - {type: excludes, terms: [best, revolutionary, game-changing]}
critics:
  - name: editor
    bar: 8
    criteria:
      - Makes no claim beyond the name, price and notes
      - Tells a shopper what the product is good for
limits:
  max_iterations: 3
