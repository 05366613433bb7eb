"""The Practice tab: a student's tasks, with their own runs and progress."""
