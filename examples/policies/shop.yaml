# A policy for a small shop's support agent. Try: toolshake rules test examples/policies/shop.yaml
let:
  order: 'latest("get_order", {"order_id": args.order_id})'

fixtures:
  - &lookup
    tool: get_order
    args: {order_id: A17}
    result: {total: 80, delivered_at: "2030-01-10"}

rules:
  - id: look-before-cancel
    tools: [cancel_order]
    after: {tool: get_order, same: [order_id]}
    message: Look the order up before you cancel it.
    examples:
      - {expect: allow, args: {order_id: A17}, history: *lookup}
      - {expect: block, args: {order_id: B20}, history: *lookup}

  - id: ask-first
    tools: [cancel_order, refund]
    confirmed: true
    grounded: [order_id]
    message: Tell the user what you will do, to which order, and wait for their yes.
    examples:
      - expect: allow
        args: {order_id: A17}
        history: [user: It is order A17., agent: "Shall I cancel A17?", user: Go ahead.]
      - expect: block
        args: {order_id: A17}
        history: [user: It is order A17., agent: "Shall I cancel A17?", user: Not yet.]

  - id: refunds-within-total
    tools: [refund]
    let:
      refunded: 'sum(calls("refund", {"order_id": args.order_id}).filter(c, !c.error).map(c, c.args.amount))'
    require: order != null && sum([refunded, args.amount]) <= order.total
    message: Look the order up. Its refunds together can't exceed its total.
    examples:
      - {expect: allow, args: {order_id: A17, amount: 80}, history: *lookup}
      - expect: block
        args: {order_id: A17, amount: 50}
        history: [*lookup, {tool: refund, args: {order_id: A17, amount: 40}}]

  - id: late-refund
    tools: [refund]
    action: warn
    when: order != null && has(order.delivered_at)
    require: now - date(order.delivered_at) <= duration("720h")
    message: This order was delivered more than 30 days ago.
    examples:
      - {expect: allow, args: {order_id: A17}, history: *lookup, now: 2030-01-20}
      - {expect: warn, args: {order_id: A17}, history: *lookup, now: 2030-03-01}
