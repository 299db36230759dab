"""Chooses a schedule for sm_90 by a model of its time."""
