"""The operator's tools behind one interface: `box.Toolbox`. MCP is imported only when used."""
