// The launch of every kernel here: 25 groups, whose last sub-group is partial.
enum { GROUP_ITEMS = 80, ALL_ITEMS = 25 * GROUP_ITEMS, MAX_ROWS = 300 };
