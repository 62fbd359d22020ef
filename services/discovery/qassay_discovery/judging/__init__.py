"""What every evaluator provides, and how a trial is taken through one."""
