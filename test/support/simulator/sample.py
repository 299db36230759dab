"""A pytest plugin that runs a random sample of a suite, such as Triton's: `-p support.simulator.sample --sample N`."""

import random


def pytest_addoption(parser):
    parser.addoption("--sample", type=int, required=True, help="how many cases to take")
    parser.addoption("--sample-seed", type=int, default=0)


def pytest_collection_modifyitems(config, items):
    count = min(config.getoption("sample"), len(items))
    items[:] = [
        items[at] for at in sorted(random.Random(config.getoption("sample_seed")).sample(range(len(items)), count))
    ]
