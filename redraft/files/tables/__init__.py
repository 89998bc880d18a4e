"""Tables in and out: delimited text, JSON Lines and xlsx, as people save them."""
