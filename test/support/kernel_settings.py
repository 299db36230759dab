"""Settings of a kernel as a parameter of a test."""

import pytest


def case(marks=(), **settings):
    return pytest.param(settings, id="-".join(f"{name}={value}" for name, value in settings.items()), marks=marks)
