"""An order-lookup MCP server with made-up orders, for trying the `agent` recipe.

    REDRAFT_CONFIG=examples/orders.toml redraft run --recipe agent "Where is order A-1001?"

It speaks stdio, or streamable HTTP at http://127.0.0.1:PORT/mcp when given a port.
Refunds are kept in memory, so they last as long as the process.
"""

import sys
import threading

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("orders")
lock = threading.Lock()

ORDERS: dict[str, dict[str, str | float]] = {
    "A-1001": {"item": "Steel kettle", "total_eur": 39.0, "status": "shipped", "due": "Tuesday"},
    "A-1002": {"item": "Glass teapot", "total_eur": 24.5, "status": "arrived broken"},
    "A-1003": {"item": "Four mugs", "total_eur": 18.0, "status": "being packed", "due": "Friday"},
}


def find(order_id: str) -> dict[str, str | float]:
    order = ORDERS.get(order_id.strip().upper())
    if order is None:
        raise ToolError(f"There is no order {order_id!r}. An order's id looks like A-1234.")
    return order


@server.tool()
def lookup_order(order_id: str) -> dict[str, str | float]:
    """Returns an order's item, total, status and the day it is due."""
    return {"order_id": order_id, **find(order_id)}


@server.tool()
def refund(order_id: str, reason: str) -> str:
    """Pays an order's whole total back to the customer. Use it only when asked for a refund."""
    with lock:
        order = find(order_id)
        if order["status"] == "refunded":
            raise ToolError(f"Order {order_id} has been refunded already.")
        order.update(status="refunded", refund_reason=reason)
    return f"Refunded {order['total_eur']:.2f} EUR for order {order_id}."


if __name__ == "__main__":
    if len(sys.argv) > 1:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
