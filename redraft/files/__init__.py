"""Files as people save them: text, tables and recipes."""
