# python examples/sql/validator.py &
# REDRAFT_CONFIG=examples/sql/redraft.toml redraft run --recipe examples/sql/sql.yaml \
#   "Which customer has spent the most?"
name: sql
description: One SQLite query that answers a question about the shop.
writer:
  instructions: |
    You answer a question with one SQLite SELECT statement, and nothing else. The tables are:
    customers(id, name, country)
    products(id, name, price)
    orders(id, customer_id, product_id, quantity, ordered_on)
  params: {temperature: 0.3}
checks:
  - {type: validator, name: sql}
limits:
  max_iterations: 3
