"""Reviews, reassignments and renames. Each adds a record, and none overwrites one."""
