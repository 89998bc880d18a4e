"""What a text contains. Nothing here judges it, and every pattern takes linear time."""
