"""Sizes past which input is refused. Each is far above real use."""

UNPACKED_BYTES = 64 << 30  # of one file; the largest yearly archive unpacks to about 8 GB
PACKING_RATIO = 200  # trips pack about 6 to 1
SMALL_BYTES = 64 << 20  # below this, any ratio is allowed
NESTING = 4  # archives within archives; the operator uses 2
MEMBERS = 10_000  # files in one archive
LINE_BYTES = 64 << 10
TITLE_LINES = 50  # above a header
LABELS = 100_000  # distinct station ids, or names, in one file
TEXT_BYTES = 128 << 20  # of a file that is read whole, such as a station table
