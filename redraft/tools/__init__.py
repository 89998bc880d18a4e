"""The operator's tools behind one interface, `toolbox.Toolbox`. MCP is imported only if used."""
