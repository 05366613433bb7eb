"""Faults for a student to predict and to diagnose."""
