# Adds up costs for every node of a cost centre hierarchy. The data is made up.
flow: costs_by_node

sources:
  nodes:
    file: nodes.csv
    schema: {node: text, parent: text, name: text}
  costs:
    file: costs.csv
    schema: {KOSTL: text, amount: "decimal(15,2)"}

transforms:
  # A row for each node and each node above it. For a column per level, write `layout: horizontal` and `levels: 3`.
  - hierarchy: pairs
    from: nodes
    parent: parent
    child: node
    attributes: [name]

  # A left join, so that the costs of a centre that the hierarchy lacks are noticed.
  - query: assigned
    from: costs
    join:
      - left: pairs
        on: KOSTL = descendant

  - validate: complete
    rules:
      is_in_the_hierarchy: ancestor is not null

  - query: totals
    group_by: [ancestor, ancestor_name]
    select:
      - node: ancestor
      - name: ancestor_name
      - centres: count_distinct(KOSTL)
      - amount: sum(amount)
    order_by: [amount desc, node]

  - target: report
    file: out/result.csv
