"""What one pod may be given. Pure, and shared by the report, admission, resizing and the node planner."""
