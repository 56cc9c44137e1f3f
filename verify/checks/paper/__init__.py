"""A link of a paper as a check. Its domain and its standing are seldom stated, so every likely reading is tried."""
