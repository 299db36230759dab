from __future__ import annotations
from . import space
PROFILE = "warpweave_profile"
def at_compile(profile): return [], "a producer would not pay"
def holds(*a): return None
def for_tuning(profile): return ["default", *(c.name for c in space.candidates(profile))]
def expectation(*a): return ""
from .formulas import parameters_in
from .work import Profile
class Chooser:
    def __init__(self, p, *a): self.parameters = set().union(*map(parameters_in, [*p.trips, p.rounds, *(w.run for w in p.variants.values())]))
    from_json = classmethod(lambda cls, f: cls(Profile.from_json(f[0])))
    def better_for(self, facts): return []
