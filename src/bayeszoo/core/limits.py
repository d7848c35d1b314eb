"""The stated limits. Each lies above what users bring; past one we refuse at once."""

MOST_COLUMNS = 20_000
MOST_LEVELS = 10_000  # distinct labels in one column
MOST_GROUPS = 200_000  # the same, in a column that only names the groups of a group term
MOST_DRAWS = 10_000_000
MOST_NESTING = 64  # brackets within brackets in a saved fit
LONGEST_ROW_BYTES = 16 * 2**20
LARGEST_FIT_BYTES = 2**30
LARGEST_WORKBOOK_BYTES = 4 * 2**30  # once unpacked
